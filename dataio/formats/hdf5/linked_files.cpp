#include "shardwave/dataio/formats/hdf5/linked_files.h"

#include <cstdint>
#include <filesystem>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {
namespace {

struct LinkedRecord {
  TextRef path;
  FileStamp stamp;
  /// The path starts in the main file's folder, wherever that is mounted.
  std::uint64_t is_beside = 0;
};

thread_local LinkedFiles* noting_files = nullptr;

FileStamp stamp_of_linked(const std::string& path) {
  try {
    return settled_stamp_of(path).value_or(FileStamp{});
  } catch (const Error&) {
    return {};  // The library tries places that may be closed to us.
  }
}

std::string normal_path(const std::string& path) {
  return is_url(path) ? path : std::filesystem::absolute(path).lexically_normal().native();
}

/// With its closing slash.
std::string folder_of_main(const std::string& main_file) {
  const std::string whole = normal_path(main_file);
  return whole.substr(0, whole.rfind('/') + 1);
}

}  // namespace

LinkedFiles::LinkedFiles(std::string main_file)
    : main_file_(std::move(main_file)), outer_(std::exchange(noting_files, this)) {}

LinkedFiles::~LinkedFiles() { noting_files = outer_; }

void LinkedFiles::note(const std::string& path) {
  if (noting_files != nullptr && path != noting_files->main_file_ && !noting_files->stamps_.contains(path))
    noting_files->stamps_.emplace(path, stamp_of_linked(path));
}

void LinkedFiles::write(IndexWriter& writer) const {
  const std::string folder = folder_of_main(main_file_);
  for (const auto& [path, stamp] : stamps_) {
    // Without dots, which may lead elsewhere behind a link.
    const std::string whole = path.find("..") == std::string::npos ? normal_path(path) : "";
    const bool is_beside = whole.starts_with(folder);
    const TextRef text =
        writer.section("linked paths").add_text(is_beside ? whole.substr(folder.size()) : path);
    writer.section("linked").add(LinkedRecord{text, stamp, is_beside ? 1U : 0U});
  }
}

bool LinkedFiles::are_unchanged(const Index& index, const std::string& main_file) {
  const auto records = index.records<LinkedRecord>("linked");
  if (records.size() == 0) return true;
  const std::string folder = folder_of_main(main_file);
  return spot_check(records.size(), /*all=*/true, [&](std::uint64_t i) {
    const std::string path(records[i].path.in(index.records<char>("linked paths")));
    return stamp_of_linked(records[i].is_beside != 0 ? folder + path : path) == records[i].stamp;
  });
}

}  // namespace shardwave
