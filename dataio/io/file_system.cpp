#include "shardwave/dataio/io/file_system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/temporary_names.h"

namespace shardwave {

File FileSystem::create(const std::filesystem::path& path) {
  return {path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW};
}

void FileSystem::write(const File& file, std::uint64_t offset, Bytes bytes) { file.write(offset, bytes); }

void FileSystem::sync(const File& file) { file.sync(); }

void FileSystem::rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_system_error(to, "create", errno);
}

void FileSystem::sync_folder(const std::filesystem::path& folder) {
  File(folder.empty() ? "." : folder, O_RDONLY | O_DIRECTORY).sync();
}

std::uint64_t FileSystem::free_bytes(const std::filesystem::path& folder) {
  std::error_code unknown;  // It then gives the largest number.
  return std::filesystem::space(folder, unknown).available;
}

void require_room(FileSystem& fs, const std::filesystem::path& folder, std::uint64_t bytes) {
  const std::uint64_t room = fs.free_bytes(folder);
  if (room >= bytes) return;
  throw IoError({.file = folder},
                "needs " + human_bytes(bytes) + " more, but its disk has " + human_bytes(room) + " free",
                "free some space and run the same command again");
}

FileSystem& real_file_system() {
  static FileSystem fs;
  return fs;
}

std::filesystem::path partial_path(const std::filesystem::path& path) {
  require_writable_place(path);
  return path.parent_path() / fmt::format(".{}.partial", path.filename().native());
}

AtomicFile::AtomicFile(FileSystem& fs, std::filesystem::path path)
    : fs_(fs), path_(std::move(path)), file_(fs_.create(temporary_path(path_))) {
  remove_abandoned_temporaries(path_.parent_path());
}

AtomicFile::~AtomicFile() {
  if (file_) ::unlink(file_->path().c_str());
}

void AtomicFile::append(Bytes bytes) {
  constexpr std::size_t kBufferBytes = 1U << 18U;
  if (buffer_.size() + bytes.size() <= kBufferBytes) {
    buffer_ += text_of(bytes);
    return;
  }
  flush();
  write(bytes);
}

void AtomicFile::shrink_to(std::uint64_t size) {
  flush();
  file_.value().truncate(size);
  written_ = size;
}

void AtomicFile::commit() {
  flush();
  fs_.sync(file_.value());
  fs_.rename(file_.value().path(), path_);
  file_.reset();
  fs_.sync_folder(path_.parent_path());
}

void AtomicFile::flush() {
  if (buffer_.empty()) return;
  write(bytes_of(buffer_));
  buffer_.clear();
}

void AtomicFile::write(Bytes bytes) {
  constexpr std::uint64_t kWritebackBytes = 1U << 23U;
  const std::uint64_t start = written_ - (written_ % kWritebackBytes);
  fs_.write(file_.value(), written_, bytes);
  written_ += bytes.size();
  // The disk then works while we do, and not only in commit(), which reports any failure.
  if (const std::uint64_t end = written_ - (written_ % kWritebackBytes); end > start) {
    ::sync_file_range(file_.value().descriptor(), static_cast<off_t>(start), static_cast<off_t>(end - start),
                      SYNC_FILE_RANGE_WRITE);
  }
}

void write_atomically(FileSystem& fs, const std::filesystem::path& path, Bytes bytes) {
  AtomicFile file(fs, path);
  file.append(bytes);
  file.commit();
}

}  // namespace shardwave
