#include "shardwave/dataio/io/byte_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/remote/objects.h"

namespace shardwave {
namespace {

void check_range(const ByteSource& source, std::uint64_t offset, std::uint64_t size) {
  if (offset > source.size() || size > source.size() - offset) {
    throw DataError(
        {.file = source.name()},
        fmt::format("has {} bytes, but {} are expected from byte {}", source.size(), size, offset),
        "it is cut short or damaged, so copy it again");
  }
}

class FileSource : public ByteSource {
 public:
  explicit FileSource(const std::string& path) : file_(File::open_regular(path)), size_(file_.stamp().size) {}
  const std::string& name() const override { return file_.path(); }
  std::uint64_t size() const override { return size_; }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override { file_.read(offset, out); }

  File file_;
  std::uint64_t size_;
};

class MemorySource : public ByteSource {
 public:
  MemorySource(std::string name, std::string bytes) : name_(std::move(name)), bytes_(std::move(bytes)) {}
  const std::string& name() const override { return name_; }
  std::uint64_t size() const override { return bytes_.size(); }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    std::memcpy(out.data(), &bytes_[offset], out.size());
  }

  std::string name_;
  std::string bytes_;
};

class PartSource : public ByteSource {
 public:
  PartSource(ByteSourcePtr whole, std::uint64_t offset, std::uint64_t size, std::string name)
      : whole_(std::move(whole)), offset_(offset), size_(size), name_(std::move(name)) {}
  const std::string& name() const override { return name_; }
  std::uint64_t size() const override { return size_; }
  void will_read(std::uint64_t offset, std::uint64_t size) const override {
    if (offset < size_) whole_->will_read(offset_ + offset, std::min(size, size_ - offset));
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    whole_->read(offset_ + offset, out);
  }

  ByteSourcePtr whole_;
  std::uint64_t offset_;
  std::uint64_t size_;
  std::string name_;
};

}  // namespace

void ByteSource::read(std::uint64_t offset, std::span<std::byte> out) const {
  check_range(*this, offset, out.size());
  if (!out.empty()) read_within(offset, out);
}

std::string ByteSource::read_text(std::uint64_t offset, std::uint64_t limit) const {
  if (offset >= size()) return {};
  std::string text(std::min(limit, size() - offset), '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

ByteSourcePtr open_file(const std::string& path) {
  if (is_url(path)) return open_object(path);
  return std::make_shared<FileSource>(path);
}

ByteSourcePtr in_memory(std::string name, std::string bytes) {
  return std::make_shared<MemorySource>(std::move(name), std::move(bytes));
}

ByteSourcePtr part_of(ByteSourcePtr whole, std::uint64_t offset, std::uint64_t size, std::string name) {
  check_range(*whole, offset, size);
  return std::make_shared<PartSource>(std::move(whole), offset, size, std::move(name));
}

}  // namespace shardwave
