#include "support/files.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave::test {

namespace fs = std::filesystem;

TempFolder::TempFolder() {
  std::string name = fs::temp_directory_path() / "shardwave-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_system_error(name, "create", errno);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void write_file(const fs::path& path, std::string_view bytes) {
  make_folders(path.parent_path());
  File(path, O_WRONLY | O_CREAT | O_TRUNC).write(0, bytes_of(bytes));
}

std::string read_file(const fs::path& path) { return open_file(path)->read_text(0, fs::file_size(path)); }

void flip_byte(const fs::path& path, std::size_t offset) {
  const File file(path, O_RDWR);
  std::byte byte{};
  file.read(offset, {&byte, 1});
  file.write(offset, record_bytes(~byte));
}

std::map<std::string, std::string> read_folder(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(folder)] = read_file(entry);
  }
  return files;
}

}  // namespace shardwave::test
