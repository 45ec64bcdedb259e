#include "shardwave/dataio/formats/hdf5/chunk_filters.h"

#include <blosc.h>
#include <fmt/core.h>
#include <libdeflate.h>
#include <zstd.h>
extern "C" {
#include <lzf.h>
}

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

constexpr std::size_t kFletcherBytes = 4;
/// Neither deflate nor LZF can shrink anything further.
constexpr std::size_t kBestRatio = 1032;

[[noreturn]] void throw_damaged(const std::string& finding) {
  throw DataError({}, finding, "the file is damaged, so copy it again");
}

Array make_bytes(std::size_t size, std::span<std::byte> room) {
  if (room.size() != size) return {DType::kUInt8, {static_cast<std::int64_t>(size)}};
  return {DType::kUInt8, {std::ssize(room)}, {std::shared_ptr<void>(), room.data()}};
}

bool inflate_into(Bytes packed, std::span<std::byte> out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), out.data(), out.size(),
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

bool unpack_lzf_into(Bytes packed, std::span<std::byte> out) {
  return !out.empty() && std::max(packed.size(), out.size()) <= std::numeric_limits<unsigned>::max() &&
         lzf_decompress(packed.data(), packed.size(), out.data(), out.size()) == out.size();
}

const char* name_of_filter(ChunkFilter filter) {
  if (filter == ChunkFilter::kZstd) return "Zstandard";
  if (filter == ChunkFilter::kBlosc) return "Blosc";
  return filter == ChunkFilter::kLzf ? "lzf" : "gzip";
}

/// Told before any memory is taken.
bool may_hold(ChunkFilter filter, Bytes packed, std::size_t size) {
  constexpr std::size_t kBestZstdRatio = 1U << 16U;
  if (filter == ChunkFilter::kBlosc) return stated_size(filter, packed) == size;
  return size / (filter == ChunkFilter::kZstd ? kBestZstdRatio : kBestRatio) < packed.size();
}

Array decompress(ChunkFilter filter, Bytes packed, std::size_t size, std::span<std::byte> room) {
  if (may_hold(filter, packed, size)) {
    Array plain = make_bytes(size, room);
    if (unpack_chunk(filter, packed, plain.bytes())) return plain;
  }
  throw_damaged(fmt::format("is not {} bytes in {}", size, name_of_filter(filter)));
}

/// With the width known, compilers turn this into vector shuffles.
template <std::size_t Width>
void interleave(const std::byte* __restrict planes, std::byte* __restrict values, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < Width; ++byte) values[(i * Width) + byte] = planes[(byte * count) + i];
  }
}

Array unshuffle(Bytes planes, std::size_t width, std::span<std::byte> room) {
  Array values = make_bytes(planes.size(), room);
  const std::size_t count = planes.size() / width;
  const auto weave = width == 2   ? interleave<2>
                     : width == 4 ? interleave<4>
                     : width == 8 ? interleave<8>
                                  : interleave<16>;
  weave(planes.data(), values.bytes().data(), count);
  std::ranges::copy(planes.subspan(count * width), values.bytes().subspan(count * width).begin());
  return values;
}

/// Over big-endian 16-bit words, in ones' complement: a multiple of 65535 is 0xFFFF unless it is 0.
std::uint32_t fletcher32(Bytes bytes) {
  constexpr std::size_t kBytesBeforeOverflow = 1U << 20U;
  const auto fold = [](std::uint64_t sum) { return sum == 0 ? 0 : ((sum - 1) % 0xFFFF) + 1; };
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  for (std::size_t first = 0; first < bytes.size(); first += kBytesBeforeOverflow) {
    const std::size_t end = std::min(bytes.size(), first + kBytesBeforeOverflow);
    for (std::size_t i = first; i < end; i += 2) {
      low += (std::to_integer<std::uint64_t>(bytes[i]) << 8U) |
             (i + 1 < end ? std::to_integer<std::uint64_t>(bytes[i + 1]) : 0);
      high += low;
    }
    low = fold(low);
    high = fold(high);
  }
  return static_cast<std::uint32_t>((high << 16U) | low);
}

Array without_checksum(const Array& checked) {
  const Bytes bytes = checked.bytes();
  if (bytes.size() < kFletcherBytes) throw_damaged("is too short for its fletcher32 checksum");
  const Bytes payload = bytes.first(bytes.size() - kFletcherBytes);
  std::uint32_t stored = 0;
  std::memcpy(&stored, bytes.last(kFletcherBytes).data(), kFletcherBytes);
  const std::uint32_t actual = fletcher32(payload);
  // HDF5 before 1.6.3 swapped the bytes of each half.
  const std::uint32_t early = ((actual & 0x00FF00FFU) << 8U) | ((actual >> 8U) & 0x00FF00FFU);
  if (stored != actual && stored != early) throw_damaged("does not match its fletcher32 checksum");
  return {DType::kUInt8, {std::ssize(payload)}, {std::make_shared<Array>(checked), checked.bytes().data()}};
}

}  // namespace

std::size_t stated_size(ChunkFilter filter, Bytes packed) {
  if (filter == ChunkFilter::kZstd) {
    const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    return size <= std::numeric_limits<std::uint32_t>::max() ? size : 0;
  }
  std::size_t size = 0;
  return blosc_cbuffer_validate(packed.data(), packed.size(), &size) == 0 ? size : 0;
}

bool unpack_chunk(ChunkFilter filter, Bytes packed, std::span<std::byte> out) {
  if (filter == ChunkFilter::kZstd)
    return ZSTD_decompress(out.data(), out.size(), packed.data(), packed.size()) == out.size();
  if (filter == ChunkFilter::kBlosc)
    return std::cmp_equal(blosc_decompress_ctx(packed.data(), out.data(), out.size(), 1), out.size());
  return (filter == ChunkFilter::kLzf ? unpack_lzf_into : inflate_into)(packed, out);
}

Array decode_chunk(Array stored, const ArrayEncoding& encoding, std::uint64_t skipped_filters,
                   std::size_t size, std::span<std::byte> room) {
  ChunkFilters applied = encoding.filters;
  for (std::size_t i = 0; i < applied.size(); ++i) {
    if (((skipped_filters >> i) & 1U) != 0) applied[i] = ChunkFilter::kNone;
  }
  const std::size_t width = size_of(encoding.dtype);
  for (auto filter = applied.rbegin(); filter != applied.rend(); ++filter) {
    const std::span<std::byte> into = filter + 1 == applied.rend() ? room : std::span<std::byte>();
    if (*filter == ChunkFilter::kFletcher32) {
      stored = without_checksum(stored);
    } else if (*filter == ChunkFilter::kShuffle) {
      if (width > 1) stored = unshuffle(stored.bytes(), width, into);
    } else if (*filter != ChunkFilter::kNone) {
      const std::size_t checksums_inside = std::count(filter, applied.rend(), ChunkFilter::kFletcher32);
      stored = decompress(*filter, stored.bytes(), size + (checksums_inside * kFletcherBytes), into);
    }
  }
  if (stored.bytes().size() != size)
    throw_damaged(fmt::format("has {} bytes instead of {}", stored.bytes().size(), size));
  return stored;
}

}  // namespace shardwave
