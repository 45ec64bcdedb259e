#include "shardwave/dataio/formats/hdf5/older_format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/core/error.h"

// Offsets and names follow the HDF5 File Format Specification, for addresses and lengths of 8 bytes.
namespace shardwave {
namespace {

constexpr std::uint64_t kChecksumBytes = 4;
/// An address, a size and a mask of skipped filters.
constexpr std::uint64_t kEntryBytes = 20;
/// A signature, a version, a kind and the address of the array's header.
constexpr std::uint64_t kArrayPrefixBytes = 14;
constexpr std::uint64_t kNodePrefixBytes = 6;
constexpr std::uint64_t kNoAddress = ~std::uint64_t{0};
/// These two are constants of libhdf5.
constexpr std::uint64_t kPageEntries = 1024;
constexpr std::uint64_t kNodeBytes = 2048;
constexpr std::uint64_t kMaxHeaderBytes = 16U << 20U;
constexpr std::uint64_t kMaxBlocks = 16U << 20U;

std::uint64_t field(std::string_view bytes, std::size_t offset, std::size_t size = 1) {
  return little_endian_field(bytes, offset, size);
}

/// Bob Jenkins's lookup3.
std::uint32_t metadata_checksum(std::string_view bytes) {
  std::array<std::uint32_t, 3> state{};
  state.fill(0xDEADBEEF + static_cast<std::uint32_t>(bytes.size()));
  while (true) {
    std::array<std::uint32_t, 3> words{};
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(words.data()), sizeof words));
    for (std::size_t i = 0; i < 3; ++i) state[i] += words[i];
    if (bytes.empty()) break;
    for (std::size_t i = 0; const int turn : {4, 6, 8, 16, 19, 4}) {
      std::uint32_t& before = state[(i + 2) % 3];
      state[i % 3] = (state[i % 3] - before) ^ std::rotl(before, turn);
      before += state[++i % 3];
    }
  }
  for (std::size_t i = 2; const int turn : {14, 11, 25, 16, 4, 14, 24}) {
    const std::uint32_t before = state[(i + 2) % 3];
    state[i % 3] = (state[i % 3] ^ before) - std::rotl(before, turn);
    ++i;
  }
  return state[2];
}

bool is_intact(std::string_view block) {
  if (block.size() <= kChecksumBytes) return false;
  const std::size_t end = block.size() - kChecksumBytes;
  return metadata_checksum(block.substr(0, end)) == field(block, end, kChecksumBytes);
}

void copy_over(std::string_view from, std::span<std::byte> to) {
  from.copy(reinterpret_cast<char*>(to.data()), to.size());
}

/// Versions 4 and 5 only added classes of their own.
bool translate_type(std::span<char> message, std::size_t at) {
  constexpr unsigned kCompound = 6;
  constexpr unsigned kEnum = 8;
  const std::uint64_t first = field({message.data(), message.size()}, at);
  const std::uint64_t kind = first & 15U;
  if ((first >> 4U != 4 && first >> 4U != 5) || (kind != kCompound && kind != kEnum)) return false;
  message[at] = static_cast<char>(0x30U | kind);
  return true;
}

bool translate_attribute(std::span<char> message) {
  const std::string_view text(message.data(), message.size());
  const bool has_own_type = field(text, 0) == 3 && (field(text, 1) & 1U) == 0;
  return has_own_type && translate_type(message, 9 + field(text, 2, 2));
}

std::uint64_t bytes_for(std::uint64_t number) { return (std::bit_width(number | 1U) + 7) / 8; }

[[noreturn]] void refuse_index(const ByteSource& file, const char* finding) {
  throw DataError({.file = file.name()}, finding, "copy it again, or save it without libver='latest'");
}

}  // namespace

void OlderFormat::seal(std::span<char> block) {
  const std::size_t end = block.size() - kChecksumBytes;
  text_of(record_bytes(metadata_checksum({block.data(), end}))).copy(&block[end], kChecksumBytes);
}

void OlderFormat::translate(std::uint64_t base, std::uint64_t offset, std::span<std::byte> bytes) {
  base_ = std::min(base, file_.size());
  if (const auto block = blocks_.find(offset); block != blocks_.end()) {
    copy_over(translated(offset, block->second), bytes);
    return;
  }
  const std::string_view start = text_of(bytes);
  if (start.starts_with("OHDR\2") || start.starts_with("OCHK")) take_header(offset, start);
  if (offset - header_offset_ < header_.size())
    copy_over(std::string_view(header_).substr(offset - header_offset_), bytes);
}

void OlderFormat::take_header(std::uint64_t offset, std::string_view start) {
  std::size_t at = 4;
  std::uint64_t size = start.size();
  if (start.starts_with("OHDR")) {
    header_flags_ = field(start, 5);
    const std::size_t length_at =
        6 + ((header_flags_ & 0x20U) != 0 ? 16 : 0) + ((header_flags_ & 0x10U) != 0 ? 4 : 0);
    at = length_at + (1U << (header_flags_ & 3U));
    size = at + std::min(field(start, length_at, at - length_at), kMaxHeaderBytes) + kChecksumBytes;
  }
  header_.clear();
  std::string header =
      size <= start.size() ? std::string(start.substr(0, size)) : file_.read_text(offset, size);
  if (!is_intact(header)) return;
  const std::size_t prefix = (header_flags_ & 4U) != 0 ? 6 : 4;
  bool has_changed = false;
  for (std::size_t length = 0; at + prefix + kChecksumBytes <= header.size(); at += prefix + length) {
    constexpr std::uint64_t kType = 3;
    constexpr std::uint64_t kLayout = 8;
    constexpr std::uint64_t kAttribute = 12;
    length = field(header, at + 1, 2);
    if (at + prefix + length + kChecksumBytes > header.size()) return;
    const bool is_shared = (field(header, at + 3) & 2U) != 0;
    const std::uint64_t kind = is_shared ? 0 : field(header, at);
    const std::span<char> message = std::span(header).subspan(at + prefix, length);
    if ((kind == kType && translate_type(message, 0)) || (kind == kLayout && translate_layout(message)) ||
        (kind == kAttribute && translate_attribute(message))) {
      has_changed = true;
    }
  }
  if (!has_changed) return;
  seal(header);
  header_ = std::move(header);
  header_offset_ = offset;
}

bool OlderFormat::translate_layout(std::span<char> message) {
  const std::string_view text(message.data(), message.size());
  const std::uint64_t length_bytes = field(text, 4);
  if (!text.starts_with("\5\2") || length_bytes < 1 || length_bytes > 8) return false;
  std::uint32_t chunk_bytes = 1;  // The last axis is the size of a value.
  std::size_t at = 5;
  for (std::uint64_t axis = 0; axis < field(text, 3); ++axis, at += length_bytes) {
    if (__builtin_mul_overflow(chunk_bytes, field(text, at, length_bytes), &chunk_bytes)) return false;
  }
  size_bytes_ = static_cast<std::uint8_t>(1 + bytes_for(chunk_bytes));
  // A single chunk, no index, a fixed array, an extensible one or a B-tree.
  const std::uint64_t kind = field(text, at);
  constexpr std::array<std::size_t, 3> kSettingBytes{1, 5, 6};
  if (kind < 1 || kind > 5) return false;
  if (kind >= 3) {
    at += 1 + kSettingBytes.at(kind - 3);
    if (field(text, at, 8) != kNoAddress && !note_index(offset_in(text, at), kind)) return false;
  }
  message[0] = 4;
  return true;
}

bool OlderFormat::note_index(std::uint64_t offset, std::uint64_t kind) {
  constexpr std::array<std::size_t, 3> kHeaderBytes{28, 72, 38};
  const std::string header = read_intact(offset, kHeaderBytes.at(kind - 3));
  // An array's settings start with the size of an entry, and end with the bits of kPageEntries.
  if (header.starts_with("FAHD") && has_text_at(header, 6, "\x14\x0A")) {
    const std::uint64_t entries = field(header, 8, 8);
    if (entries > file_.size() / kEntryBytes) return false;
    const std::uint64_t bitmap_bytes = entries > kPageEntries ? ((entries - 1) / kPageEntries / 8) + 1 : 0;
    note_data(offset_in(header, 16), kArrayPrefixBytes + bitmap_bytes, entries);
  } else if (header.starts_with("EAHD") && has_text_at(header, 6, "\x14\x20\x04\x10\x04\x0A")) {
    note_extensible_array(offset_in(header, 60));
  } else if (header.starts_with("BTHD") && field(header, 5) == 11 && field(header, 6, 4) == kNodeBytes) {
    note_tree(header);
  } else {
    return false;
  }
  return true;
}

void OlderFormat::note_extensible_array(std::uint64_t root_offset) {
  // The root has 4 entries. The rest of 2^32 are in groups of data blocks, which grow from 16 entries. The
  // root points at the 6 blocks of the first 4 groups, and at a super block for each other group.
  constexpr std::uint64_t kOwnEntries = 4;
  constexpr std::uint64_t kGroups = 29;
  constexpr std::uint64_t kDirectGroups = 4;
  constexpr std::uint64_t kPrefixBytes = kArrayPrefixBytes + 4;
  std::size_t at = kArrayPrefixBytes + (kOwnEntries * kEntryBytes);
  const std::uint64_t root_bytes = at + (8 * (6 + kGroups - kDirectGroups)) + kChecksumBytes;
  if (!note(root_offset, {root_bytes, kArrayPrefixBytes, kOwnEntries})) return;
  const std::string root = read_intact(root_offset, root_bytes);
  for (std::uint64_t group = 0; group < kGroups && !root.empty(); ++group) {
    const std::uint64_t blocks = std::uint64_t{1} << (group / 2);
    const std::uint64_t entries = std::uint64_t{16} << ((group + 1) / 2);
    std::string addresses = root.substr(at, 8 * (group < kDirectGroups ? blocks : 1));
    at += addresses.size();
    if (group >= kDirectGroups) {
      const std::uint64_t bitmap_bytes =
          entries > kPageEntries ? blocks * (((entries / kPageEntries) + 7) / 8) : 0;
      const std::uint64_t offset = offset_in(addresses, 0);
      const std::uint64_t size = kPrefixBytes + bitmap_bytes + (8 * blocks) + kChecksumBytes;
      const std::string super_block = note(offset, {size}) ? read_intact(offset, size) : "";
      if (super_block.empty()) continue;
      addresses = super_block.substr(kPrefixBytes + bitmap_bytes, 8 * blocks);
    }
    for (std::size_t i = 0; i < addresses.size(); i += 8)
      note_data(offset_in(addresses, i), kPrefixBytes, entries);
  }
}

void OlderFormat::note_tree(std::string_view header) {
  constexpr std::uint64_t kRoom = kNodeBytes - kNodePrefixBytes - kChecksumBytes;
  constexpr const char* kImpossible = "has a chunk index of an impossible shape";
  const auto record_bytes = static_cast<std::uint16_t>(field(header, 10, 2));
  const std::uint64_t root_depth = field(header, 12, 2);
  // A record is an entry and a position on each of up to 32 axes. No tree of 2^64 records is deeper.
  if (record_bytes <= kEntryBytes || record_bytes > kEntryBytes + 256 || root_depth > 64)
    refuse_index(file_, kImpossible);
  // A pointer is an address, the child's records and, unless that is a leaf, the records below it.
  const std::uint64_t count_bytes = bytes_for(kRoom / record_bytes);
  std::vector<std::uint64_t> pointer_bytes{0};
  for (std::uint64_t depth = 1, most = kRoom / record_bytes; depth <= root_depth; ++depth) {
    const std::uint64_t pointer = 8 + count_bytes + (depth > 1 ? bytes_for(most) : 0);
    const std::uint64_t records = (kRoom - pointer) / (record_bytes + pointer);
    most = ((records + 1) * most) + records;
    pointer_bytes.push_back(pointer);
  }
  struct Node {
    std::uint64_t offset;
    std::uint64_t records;
    std::uint64_t depth;
  };
  for (std::vector<Node> left{{offset_in(header, 16), field(header, 24, 2), root_depth}}; !left.empty();) {
    const Node node = left.back();
    left.pop_back();
    const std::uint64_t pointers_at = kNodePrefixBytes + (node.records * record_bytes);
    const std::uint64_t size =
        pointers_at + ((node.records + 1) * pointer_bytes[node.depth]) + kChecksumBytes;
    if (size > kNodeBytes) refuse_index(file_, kImpossible);
    if (!note(node.offset, {size, kNodePrefixBytes, node.records, record_bytes}, kNodeBytes) ||
        node.depth == 0)
      continue;
    const std::string bytes = read_intact(node.offset, size);
    for (std::size_t at = pointers_at; at + kChecksumBytes < bytes.size(); at += pointer_bytes[node.depth])
      left.push_back({offset_in(bytes, at), field(bytes, at + 8, count_bytes), node.depth - 1});
  }
}

void OlderFormat::note_data(std::uint64_t offset, std::uint64_t prefix_bytes, std::uint64_t entries) {
  if (entries <= kPageEntries) {
    note(offset, {prefix_bytes + (entries * kEntryBytes) + kChecksumBytes, prefix_bytes, entries});
    return;
  }
  for (offset += prefix_bytes + kChecksumBytes; entries > 0;) {
    const std::uint64_t count = std::min(entries, kPageEntries);
    const std::uint64_t size = (count * kEntryBytes) + kChecksumBytes;
    if (!note(offset, {size, 0, count})) return;
    offset += size;
    entries -= count;
  }
}

bool OlderFormat::note(std::uint64_t offset, Block block, std::uint64_t room) {
  room = std::max(room, block.size);
  if (offset > file_.size() || room > file_.size() - offset || blocks_.contains(offset)) return false;
  // To pass over a block would let the library misread it.
  if (room > file_.size() - noted_bytes_) refuse_index(file_, "has chunk indexes that overlap");
  if (blocks_.size() == kMaxBlocks) refuse_index(file_, "has chunk indexes of over 16 million blocks");
  noted_bytes_ += room;
  block.size_bytes = size_bytes_;
  blocks_.emplace(offset, block);
  return true;
}

std::string OlderFormat::translated(std::uint64_t offset, const Block& block) const {
  std::string stored = file_.read_text(offset, block.size);
  if (!is_intact(stored)) return stored;
  const std::uint64_t stride = block.record_bytes != 0 ? block.record_bytes : kEntryBytes;
  const std::uint64_t cut = 8 - block.size_bytes;
  std::string result = stored;
  for (std::uint64_t i = 0; i < block.entries; ++i) {
    std::string entry = stored.substr(block.first_entry + (i * stride), stride);
    if (field(entry, 8, 8) >> std::min(8 * block.size_bytes, 32) != 0) {
      throw DataError({.file = file_.name()}, "has a chunk that its filters made hundreds of times larger",
                      "save the array with gzip or lzf");
    }
    entry.erase(8 + block.size_bytes, cut);
    entry.copy(&result[block.first_entry + (i * (block.record_bytes != 0 ? stride : stride - cut))], stride);
  }
  seal(result);
  return result;
}

std::uint64_t OlderFormat::offset_in(std::string_view bytes, std::size_t at) const {
  return base_ + std::min(field(bytes, at, 8), file_.size() - base_);
}

std::string OlderFormat::read_intact(std::uint64_t offset, std::uint64_t size) const {
  const std::string block = file_.read_text(offset, size);
  return block.size() == size && is_intact(block) ? block : "";
}

}  // namespace shardwave
