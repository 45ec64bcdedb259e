#include "shardwave/dataio/arrays/zip.h"

#include <fmt/core.h>
#include <libdeflate.h>
#include <zlib.h>

#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/zips/zip_directory.h"

namespace shardwave {
namespace {

[[noreturn]] void throw_damaged(const ByteSource& zip, std::string_view what) {
  throw_damaged_zip(zip.name(), what);
}

Extent extent_of(const ByteSource& zip, const ZipEntry& entry) {
  if (entry.is_encrypted || (entry.method != kZipStored && entry.method != kZipDeflate)) {
    throw DataError({.file = zip.name()},
                    entry.is_encrypted
                        ? "is a zip with a password"
                        : fmt::format("is a zip compressed by {}", zip_method_name(entry.method)),
                    "save it again with numpy.savez, numpy.savez_compressed or torch.save");
  }
  return {.offset = zip_data_offset(zip, entry),
          .stored_size = entry.stored_size,
          .size = entry.size,
          .crc = entry.crc,
          .has_crc = 1,
          .deflated = static_cast<std::uint16_t>(entry.method == kZipDeflate)};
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

bool is_zip(std::string_view head) { return head.starts_with("PK\3\4") || head.starts_with("PK\5\6"); }

std::vector<ZipMember> list_zip(const ByteSource& zip) {
  const ZipEnd end = read_zip_end(zip);
  if (end.directory_bytes > kMaxZipDirectoryBytes && end.directory_bytes <= zip.size()) {
    throw DataError(
        {.file = zip.name()},
        fmt::format("has a zip directory beyond the limit of {} MiB", kMaxZipDirectoryBytes >> 20U),
        "put fewer arrays in one file");
  }
  std::vector<ZipMember> members;
  for (const ZipEntry& entry : read_zip_entries(zip, end, {0})) {
    if (!entry.name.ends_with('/')) members.push_back({entry.name, extent_of(zip, entry)});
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
