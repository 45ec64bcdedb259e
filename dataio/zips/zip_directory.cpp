#include "shardwave/dataio/zips/zip_directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::size_t kLocalBytes = 30;
constexpr std::size_t kEntryBytes = 46;
constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kEnd64Bytes = 56;
constexpr std::size_t kLocatorBytes = 20;

/// Little-endian fields at their offsets in a record.
struct ZipRecord {
  std::string_view bytes;
  const std::string* file;

  std::string_view text(std::size_t at, std::size_t size) const {
    if (at > bytes.size() || size > bytes.size() - at)
      throw_damaged_zip(*file, "its directory ends too soon");
    return bytes.substr(at, size);
  }
  template <class Number>
  Number number(std::size_t at) const {
    Number value = 0;
    const std::string_view stored = text(at, sizeof value);
    std::memcpy(&value, stored.data(), stored.size());
    return value;
  }
  ZipRecord part(std::size_t at, std::size_t size) const { return {text(at, size), file}; }
};

/// It holds the fields that were too large for their places.
void take_zip64_block(const ZipRecord& block, ZipEntry& entry, std::uint32_t& volume) {
  std::size_t at = 0;
  for (std::uint64_t* field : {&entry.size, &entry.stored_size, &entry.header_offset}) {
    if (*field != 0xFFFF'FFFF) continue;
    *field = block.number<std::uint64_t>(at);
    at += sizeof *field;
  }
  if (volume == 0xFFFF) volume = block.number<std::uint32_t>(at);
}

void take_extras(const ZipRecord& extras, ZipEntry& entry, std::uint32_t& volume) {
  constexpr std::uint16_t kZip64 = 1;
  constexpr std::uint16_t kUnicodeName = 0x7075;
  constexpr std::size_t kNameAt = 5;
  for (std::size_t at = 0; at + 4 <= extras.bytes.size();) {
    const auto id = extras.number<std::uint16_t>(at);
    const ZipRecord block = extras.part(at + 4, extras.number<std::uint16_t>(at + 2));
    if (id == kZip64) take_zip64_block(block, entry, volume);
    if (id == kUnicodeName && block.bytes.size() > kNameAt) entry.name = block.bytes.substr(kNameAt);
    at += 4 + block.bytes.size();
  }
}

}  // namespace

void throw_damaged_zip(const std::string& file, std::string_view what) {
  throw DataError({.file = file}, fmt::format("is a damaged zip: {}", what), "copy or save it again");
}

ZipEnd read_zip_end(const ByteSource& last) {
  // The end record is followed only by a comment, which few zips have.
  std::string tail;
  std::size_t at = std::string::npos;
  for (const std::uint64_t comment_bytes : {0, 0xFFFF}) {
    const std::uint64_t wanted = std::min(last.size(), kLocatorBytes + kEndBytes + comment_bytes);
    tail = last.read_text(last.size() - wanted, wanted);
    if (tail.size() >= kEndBytes) at = tail.rfind("PK\5\6", tail.size() - kEndBytes);
    if (at != std::string::npos) break;
  }
  if (at == std::string::npos) {
    if (tail.starts_with("version https://git-lfs"))
      throw DataError({.file = last.name()}, "is a Git LFS pointer", "run `git lfs pull` to get the data");
    throw_damaged_zip(last.name(), "its directory is missing, as in a file that is cut short");
  }
  const ZipRecord record{tail, &last.name()};
  if (at < kLocatorBytes || record.text(at - kLocatorBytes, 4) != "PK\6\7") {
    return {.volumes = record.number<std::uint16_t>(at + 4) + 1U,
            .directory_volume = record.number<std::uint16_t>(at + 6),
            .directory_offset = record.number<std::uint32_t>(at + 16),
            .directory_bytes = record.number<std::uint32_t>(at + 12)};
  }
  const std::string bytes = last.read_text(record.number<std::uint64_t>(at - kLocatorBytes + 8), kEnd64Bytes);
  if (!bytes.starts_with("PK\6\6")) throw_damaged_zip(last.name(), "its zip64 record is missing");
  const ZipRecord wide{bytes, &last.name()};
  return {.volumes = std::min(wide.number<std::uint32_t>(16), kMaxZipVolumes) + 1U,
          .directory_volume = wide.number<std::uint32_t>(20),
          .directory_offset = wide.number<std::uint64_t>(48),
          .directory_bytes = wide.number<std::uint64_t>(40)};
}

std::vector<ZipEntry> read_zip_entries(const ByteSource& zip, const ZipEnd& end,
                                       const std::vector<std::uint64_t>& starts) {
  const auto place = [&](std::uint32_t volume, std::uint64_t offset) {
    if (volume >= starts.size() || offset > zip.size() - starts[volume])
      throw_damaged_zip(zip.name(), "its directory lies outside it, or points there");
    return starts[volume] + offset;
  };
  const std::uint64_t start = place(starts.size() == 1 ? 0 : end.directory_volume, end.directory_offset);
  if (end.directory_bytes > zip.size() - start)
    throw_damaged_zip(zip.name(), "its directory lies outside it");
  const std::string bytes = zip.read_text(start, end.directory_bytes);
  const ZipRecord directory{bytes, &zip.name()};
  std::vector<ZipEntry> entries;
  for (std::size_t at = 0; at < bytes.size();) {
    const ZipRecord fixed = directory.part(at, kEntryBytes);
    if (!fixed.bytes.starts_with("PK\1\2")) throw_damaged_zip(zip.name(), "its directory cannot be read");
    const std::string_view name = directory.text(at + kEntryBytes, fixed.number<std::uint16_t>(28));
    const ZipRecord extras = directory.part(at + kEntryBytes + name.size(), fixed.number<std::uint16_t>(30));
    ZipEntry entry{.name = std::string(name),
                   .header_offset = fixed.number<std::uint32_t>(42),
                   .stored_size = fixed.number<std::uint32_t>(20),
                   .size = fixed.number<std::uint32_t>(24),
                   .crc = fixed.number<std::uint32_t>(16),
                   .method = fixed.number<std::uint16_t>(10),
                   .is_encrypted = (fixed.number<std::uint16_t>(8) & 1U) != 0};
    std::uint32_t volume = fixed.number<std::uint16_t>(34);
    take_extras(extras, entry, volume);
    entry.header_offset = place(starts.size() == 1 ? 0 : volume, entry.header_offset);
    entries.push_back(std::move(entry));
    at += kEntryBytes + name.size() + extras.bytes.size() + fixed.number<std::uint16_t>(32);
  }
  return entries;
}

std::uint64_t zip_data_offset(const ByteSource& zip, const ZipEntry& entry) {
  // The most that deflate can make of one byte.
  constexpr std::uint64_t kBestRatio = 1032;
  const std::string local = zip.read_text(entry.header_offset, kLocalBytes);
  if (local.size() == kLocalBytes && local.starts_with("PK\3\4")) {
    const ZipRecord record{local, &zip.name()};
    const std::uint64_t offset = entry.header_offset + kLocalBytes + record.number<std::uint16_t>(26) +
                                 record.number<std::uint16_t>(28);
    if (offset <= zip.size() && entry.stored_size <= zip.size() - offset &&
        (entry.method != kZipDeflate || entry.size / kBestRatio <= entry.stored_size) &&
        (entry.method != kZipStored || entry.size == entry.stored_size)) {
      return offset;
    }
  }
  throw_damaged_zip(zip.name(), fmt::format("'{}' is not as the directory says", excerpt(entry.name)));
}

std::string zip_method_name(std::uint16_t method) {
  switch (method) {
    case 9:
      return "Deflate64";
    case kZipBzip2:
      return "bzip2";
    case 14:
      return "LZMA";
    case kZipZstd:
      return "Zstandard";
    case 95:
      return "xz";
    default:
      return fmt::format("method {}", method);
  }
}

}  // namespace shardwave
