#include "shardwave/dataio/arrays/zip.h"

#include <fmt/core.h>
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::string_view kLocalMagic = "PK\3\4";
constexpr std::string_view kEntryMagic = "PK\1\2";
constexpr std::string_view kEndMagic = "PK\5\6";
constexpr std::string_view kEnd64Magic = "PK\6\6";
constexpr std::string_view kLocatorMagic = "PK\6\7";
constexpr std::size_t kLocalBytes = 30;
constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kEnd64Bytes = 56;
constexpr std::size_t kLocatorBytes = 20;
/// The most that deflate can make of one byte.
constexpr std::uint64_t kMaxInflation = 1032;

[[noreturn]] void throw_damaged(const ByteSource& zip, std::string_view what) {
  throw DataError({.file = zip.name()}, fmt::format("is a damaged zip: {}", what), "copy or save it again");
}

std::string read_directory(const ByteSource& zip) {
  // The end record is followed only by a comment, which few zips have.
  std::string tail;
  std::size_t end = std::string::npos;
  for (const std::uint64_t comment_bytes : {0, 0xFFFF}) {
    const std::uint64_t wanted = std::min(zip.size(), kLocatorBytes + kEndBytes + comment_bytes);
    tail = zip.read_text(zip.size() - wanted, wanted);
    if (tail.size() >= kEndBytes) end = tail.rfind(kEndMagic, tail.size() - kEndBytes);
    if (end != std::string::npos) break;
  }
  if (end == std::string::npos)
    throw_damaged(zip, "its directory is missing, as in a file that is cut short");

  const auto fields_of = [&](std::string_view bytes, std::size_t offset) {
    Unpacker fields(bytes, zip.name(), "its zip directory");
    fields.take(offset);
    return fields;
  };
  Unpacker fields = fields_of(tail, end + 12);
  std::uint64_t size = fields.take<std::uint32_t>();
  std::uint64_t offset = fields.take<std::uint32_t>();
  if (end >= kLocatorBytes && std::string_view(tail).substr(end - kLocatorBytes).starts_with(kLocatorMagic)) {
    const std::string end64 =
        zip.read_text(fields_of(tail, end - kLocatorBytes + 8).take<std::uint64_t>(), kEnd64Bytes);
    if (!end64.starts_with(kEnd64Magic)) throw_damaged(zip, "its zip64 record is missing");
    fields = fields_of(end64, 40);
    size = fields.take<std::uint64_t>();
    offset = fields.take<std::uint64_t>();
  }
  if (offset > zip.size() || size > zip.size() - offset) throw_damaged(zip, "its directory lies outside it");
  if (size > kMaxZipDirectoryBytes) {
    throw DataError(
        {.file = zip.name()},
        fmt::format("has a zip directory beyond the limit of {} MiB", kMaxZipDirectoryBytes >> 20U),
        "put fewer arrays in one file");
  }
  return zip.read_text(offset, size);
}

/// Replaces the fields that were too large for 32 bits.
void widen(Extent& extent, std::string_view extras, const std::string& file) {
  constexpr std::uint16_t kZip64 = 1;
  for (Unpacker blocks(extras, file, "its zip directory"); blocks.rest().size() >= 4;) {
    const auto id = blocks.take<std::uint16_t>();
    Unpacker block(blocks.take_text<std::uint16_t>(), file, "its zip directory");
    if (id != kZip64) continue;
    for (std::uint64_t* field : {&extent.size, &extent.stored_size, &extent.offset}) {
      if (*field == 0xFFFF'FFFF) *field = block.take<std::uint64_t>();
    }
  }
}

/// Moves the extent from its local header to its data.
void skip_local_header(const ByteSource& zip, ZipMember& member) {
  Extent& extent = member.extent;
  const std::string local = zip.read_text(extent.offset, kLocalBytes);
  bool sound = local.size() == kLocalBytes && local.starts_with(kLocalMagic);
  if (sound) {
    Unpacker lengths(std::string_view(local).substr(26), zip.name(), "a zip header");
    extent.offset += kLocalBytes + lengths.take<std::uint16_t>();
    extent.offset += lengths.take<std::uint16_t>();
    sound = extent.offset <= zip.size() && extent.stored_size <= zip.size() - extent.offset &&
            (extent.deflated != 0 ? extent.size / kMaxInflation <= extent.stored_size
                                  : extent.size == extent.stored_size);
  }
  if (!sound) throw_damaged(zip, fmt::format("'{}' is not as the directory says", excerpt(member.name)));
}

ZipMember take_member(Unpacker& directory, const ByteSource& zip) {
  constexpr std::uint16_t kStored = 0;
  constexpr std::uint16_t kDeflated = 8;
  if (directory.take(4) != kEntryMagic) throw_damaged(zip, "its directory cannot be read");
  ZipMember member{.extent = {.has_crc = 1}};
  directory.take(4);  // Versions.
  const bool encrypted = (directory.take<std::uint16_t>() & 1U) != 0;
  const auto method = directory.take<std::uint16_t>();
  directory.take(4);  // Time and date.
  member.extent.crc = directory.take<std::uint32_t>();
  member.extent.stored_size = directory.take<std::uint32_t>();
  member.extent.size = directory.take<std::uint32_t>();
  const auto name_bytes = directory.take<std::uint16_t>();
  const auto extra_bytes = directory.take<std::uint16_t>();
  const auto comment_bytes = directory.take<std::uint16_t>();
  directory.take(8);  // Disk and attributes.
  member.extent.offset = directory.take<std::uint32_t>();
  member.name = directory.take(name_bytes);
  widen(member.extent, directory.take(extra_bytes), zip.name());
  directory.take(comment_bytes);

  if (encrypted || (method != kStored && method != kDeflated)) {
    const std::string how = method == 12 ? "bzip2" : method == 14 ? "LZMA" : fmt::format("method {}", method);
    throw DataError({.file = zip.name()},
                    fmt::format("is a zip {}", encrypted ? "with a password" : "compressed by " + how),
                    "save it again with numpy.savez, numpy.savez_compressed or torch.save");
  }
  member.extent.deflated = method == kDeflated ? 1 : 0;
  skip_local_header(zip, member);
  return member;
}

/// libdeflate cannot stop early, so this one is zlib's.
class InflatingSource : public ByteSource {
 public:
  InflatingSource(ByteSourcePtr deflated, std::uint64_t size) : deflated_(std::move(deflated)), size_(size) {}
  const std::string& name() const override { return deflated_->name(); }
  std::uint64_t size() const override { return size_; }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    z_stream stream{};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
    std::vector<Bytef> start(offset + out.size());
    stream.next_out = start.data();
    stream.avail_out = static_cast<uInt>(start.size());
    for (std::string input; stream.avail_out > 0;) {
      input = deflated_->read_text(stream.total_in, 1024);
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
      stream.avail_in = static_cast<uInt>(input.size());
      if (inflate(&stream, Z_NO_FLUSH) != Z_OK && stream.avail_out > 0)
        throw_damaged(*this, "a member cannot be inflated");
    }
    std::memcpy(out.data(), &start[offset], out.size());
  }

  ByteSourcePtr deflated_;
  std::uint64_t size_;
};

void inflate_whole(const ByteSource& file, const Extent& extent, std::span<std::byte> out) {
  const std::string deflated = file.read_text(extent.offset, extent.stored_size);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  if (libdeflate_deflate_decompress(inflater.get(), deflated.data(), deflated.size(), out.data(), out.size(),
                                    nullptr) != LIBDEFLATE_SUCCESS) {
    throw_damaged(file, "a member cannot be inflated");
  }
}

}  // namespace

bool is_zip(std::string_view head) { return head.starts_with(kLocalMagic) || head.starts_with(kEndMagic); }

std::vector<ZipMember> list_zip(const ByteSource& zip) {
  const std::string bytes = read_directory(zip);
  std::vector<ZipMember> members;
  for (Unpacker directory(bytes, zip.name(), "its zip directory"); !directory.rest().empty();) {
    ZipMember member = take_member(directory, zip);
    if (!member.name.ends_with('/')) members.push_back(std::move(member));
  }
  return members;
}

void read_extent(const ByteSource& file, const Extent& extent, std::span<std::byte> out) {
  if (extent.deflated != 0) {
    inflate_whole(file, extent, out);
  } else {
    file.read(extent.offset, out);
  }
  if (extent.has_crc != 0 && libdeflate_crc32(0, out.data(), out.size()) != extent.crc)
    throw_damaged(file, fmt::format("the member at byte {} does not match its CRC", extent.offset));
}

ByteSourcePtr peek_at(ByteSourcePtr file, const Extent& extent) {
  std::string name = file->name();
  ByteSourcePtr stored = part_of(std::move(file), extent.offset, extent.stored_size, std::move(name));
  return extent.deflated != 0 ? std::make_shared<InflatingSource>(std::move(stored), extent.size) : stored;
}

}  // namespace shardwave
