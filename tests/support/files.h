#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace shardwave::test {

/// A fresh folder that goes when this object does.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Creates the folders above it too.
void write_file(const std::filesystem::path& path, std::string_view bytes);
std::string read_file(const std::filesystem::path& path);
void flip_byte(const std::filesystem::path& path, std::size_t offset);

/// The files below a folder, by relative path.
std::map<std::string, std::string> read_folder(const std::filesystem::path& folder);

}  // namespace shardwave::test
