#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Shows libhdf5 1.x a file that HDF5 2.0 wrote in its latest format as if it were in that of 1.10. The two
/// differ in the version numbers of layouts, enums and compounds, and in that 2.0's chunk indexes always
/// give 8 bytes to a filtered chunk's size. What is damaged or unknown is left for the library to refuse.
///
/// Only indexes with the settings that libhdf5 gives them are taken, so no block exceeds 1 MiB. Each is
/// followed once, if its checksum is right, and together they may not exceed the file.
class OlderFormat {
 public:
  /// `file` outlives it.
  explicit OlderFormat(const ByteSource& file) : file_(file) {}

  /// Takes each read of metadata, in the library's order. The file's addresses count from `base`. Throws
  /// DataError for an index beyond the bounds.
  void translate(std::uint64_t base, std::uint64_t offset, std::span<std::byte> bytes);

  /// Puts the checksum into the last four bytes of a block.
  static void seal(std::span<char> block);

 private:
  /// A block of a chunk index, which ends in a checksum.
  struct Block {
    std::uint64_t size = 0;
    std::uint64_t first_entry = 0;
    std::uint64_t entries = 0;
    /// For a node of a B-tree, whose entries keep their places. Those of an array close up.
    std::uint16_t record_bytes = 0;
    /// What 1.10 gives to a chunk's size.
    std::uint8_t size_bytes = 0;
  };

  void take_header(std::uint64_t offset, std::string_view start);
  bool translate_layout(std::span<char> message);
  bool note_index(std::uint64_t offset, std::uint64_t kind);
  void note_extensible_array(std::uint64_t root_offset);
  void note_tree(std::string_view header);
  /// A data block of an array. If it has pages, they follow a prefix and its checksum.
  void note_data(std::uint64_t offset, std::uint64_t prefix_bytes, std::uint64_t entries);
  /// False if it is outside the file or known already. It takes up at least `room` bytes of the file.
  bool note(std::uint64_t offset, Block block, std::uint64_t room = 0);
  std::string translated(std::uint64_t offset, const Block& block) const;
  /// Where the address at `at` leads: to the end of the file if it is undefined or lies outside.
  std::uint64_t offset_in(std::string_view bytes, std::size_t at) const;
  /// Empty unless the block is whole and matches its checksum.
  std::string read_intact(std::uint64_t offset, std::uint64_t size) const;

  const ByteSource& file_;
  std::uint64_t base_ = 0;
  /// By their offsets.
  std::map<std::uint64_t, Block> blocks_;
  std::uint64_t noted_bytes_ = 0;
  /// Of the index that is being noted.
  std::uint8_t size_bytes_ = 0;
  /// The latest part of an object header, if it was changed. The library reads a long one in two pieces.
  std::string header_;
  std::uint64_t header_offset_ = 0;
  std::uint64_t header_flags_ = 0;
};

}  // namespace shardwave
