#include "shardwave/dataio/io/byte_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/cell_source.h"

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

class MemorySource : public CellSource {
 public:
  MemorySource(std::string name, std::string bytes)
      : CellSource({.file = std::move(name), .size = bytes.size()}), bytes_(std::move(bytes)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    std::memcpy(out.data(), &bytes_[offset], out.size());
  }

  std::string bytes_;
};

class PartSource : public CellSource {
 public:
  PartSource(ByteSourcePtr whole, Cell part) : CellSource(std::move(part)), whole_(std::move(whole)) {}

  void will_read(std::uint64_t offset, std::uint64_t size) const override {
    if (offset < cell().size) whole_->will_read(cell().offset + offset, std::min(size, cell().size - offset));
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    whole_->read(cell().offset + offset, out);
  }

  ByteSourcePtr whole_;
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

ByteSourcePtr in_memory(std::string name, std::string bytes) {
  return std::make_shared<MemorySource>(std::move(name), std::move(bytes));
}

ByteSourcePtr part_of(ByteSourcePtr whole, std::uint64_t offset, std::uint64_t size, std::string name) {
  check_range(*whole, offset, size);
  return std::make_shared<PartSource>(std::move(whole),
                                      Cell{.file = std::move(name), .offset = offset, .size = size});
}

}  // namespace shardwave
