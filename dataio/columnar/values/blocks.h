#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/byte_source.h"

// Reading a file in few and large requests.
namespace shardwave::columnar {

struct Range {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
};

/// Throws DataError unless the range lies within `size` bytes.
Range range_within(std::uint64_t offset, std::uint64_t length, std::uint64_t size);

/// Bytes with what keeps them alive.
struct Block {
  std::shared_ptr<const void> owner;
  std::string_view bytes;

  Block part(std::uint64_t offset, std::uint64_t size) const;
};

/// A Block, and its uninitialised bytes for the caller to fill.
std::pair<Block, std::span<char>> new_block(std::uint64_t size);
Block read_block(const ByteSource& file, Range range);

/// Goes forward through one range of a file, and reads none of it twice. One thread at a time.
class Window {
 public:
  /// `file` outlives this object.
  Window(const ByteSource& file, Range whole) : file_(&file), whole_(whole) {}

  /// Throws DataError if it does not lie in the whole.
  Block view(Range range);

 private:
  const ByteSource* file_;
  Range whole_;
  std::uint64_t held_from_ = 0;
  Block held_;
};

/// A file with some ranges in memory. One thread at a time.
class HeldRanges : public ByteSource {
 public:
  /// Holds the last `tail_bytes` for good.
  HeldRanges(ByteSourcePtr file, std::uint64_t tail_bytes);

  const std::string& name() const override { return file_->name(); }
  std::uint64_t size() const override { return file_->size(); }

  /// In place of the earlier ones. Ranges that lie close together take one read.
  void hold(std::vector<Range> ranges);

 private:
  struct Held {
    std::uint64_t offset = 0;
    Block block;
  };

  void read_within(std::uint64_t offset, std::span<std::byte> out) const override;

  ByteSourcePtr file_;
  /// The tail comes first.
  std::vector<Held> held_;
};

}  // namespace shardwave::columnar
