#include "shardwave/dataio/io/file_system.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "shardwave/dataio/core/error.h"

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

FileSystem& real_file_system() {
  static FileSystem fs;
  return fs;
}

std::filesystem::path partial_path(const std::filesystem::path& path) {
  return path.parent_path() / ("." + path.filename().string() + ".partial");
}

AtomicFile::AtomicFile(FileSystem& fs, std::filesystem::path path)
    : fs_(fs), path_(std::move(path)), file_(fs_.create(partial_path(path_))) {}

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
  fs_.write(file_.value(), written_, bytes);
  written_ += bytes.size();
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
  fs_.write(file_.value(), written_, bytes_of(buffer_));
  written_ += buffer_.size();
  buffer_.clear();
}

void write_atomically(FileSystem& fs, const std::filesystem::path& path, Bytes bytes) {
  AtomicFile file(fs, path);
  file.append(bytes);
  file.commit();
}

}  // namespace shardwave
