#include "shardwave/dataio/columnar/values/codecs.h"

#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <snappy.h>
#include <zstd.h>

#include <limits>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {
namespace {

bool from_snappy(std::string_view in, std::span<char> out) {
  std::size_t size = 0;
  return snappy::GetUncompressedLength(in.data(), in.size(), &size) && size == out.size() &&
         snappy::RawUncompress(in.data(), in.size(), out.data());
}

/// A page may have several members.
bool from_gzip(std::string_view in, std::span<char> out) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  const auto inflate = in.starts_with('\x1F') ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
  while (!out.empty()) {
    std::size_t taken = 0;
    std::size_t made = 0;
    if (inflate(inflater.get(), in.data(), in.size(), out.data(), out.size(), &taken, &made) !=
        LIBDEFLATE_SUCCESS)
      return false;
    in.remove_prefix(taken);
    out = out.subspan(made);
  }
  return true;
}

bool from_lz4_block(std::string_view in, std::span<char> out) {
  constexpr std::size_t kMost = std::numeric_limits<int>::max();
  if (in.size() > kMost || out.size() > kMost) return false;
  const auto size = static_cast<int>(out.size());
  return LZ4_decompress_safe(in.data(), out.data(), static_cast<int>(in.size()), size) == size;
}

bool from_hadoop_frames(std::string_view in, std::span<char> out) {
  const auto size_at = [&](std::size_t at) -> std::size_t {
    return __builtin_bswap32(static_cast<std::uint32_t>(little_endian(in.substr(at, 4))));
  };
  while (in.size() >= 8) {
    const std::size_t made = size_at(0);
    const std::size_t taken = size_at(4);
    if (made > out.size() || taken > in.size() - 8 || !from_lz4_block(in.substr(8, taken), out.first(made)))
      return false;
    in.remove_prefix(8 + taken);
    out = out.subspan(made);
  }
  return in.empty() && out.empty();
}

bool from_lz4_frame(std::string_view in, std::span<char> out) {
  LZ4F_dctx* made_context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&made_context, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> context(
      made_context, LZ4F_freeDecompressionContext);
  while (!in.empty()) {
    std::size_t taken = in.size();
    std::size_t made = out.size();
    const std::size_t result = LZ4F_decompress(context.get(), out.data(), &made, in.data(), &taken, nullptr);
    if (LZ4F_isError(result) != 0 || taken + made == 0) return false;
    in.remove_prefix(taken);
    out = out.subspan(made);
  }
  return out.empty();
}

bool fill_from(Codec codec, std::string_view in, std::span<char> out) {
  switch (codec) {
    case Codec::kSnappy:
      return from_snappy(in, out);
    case Codec::kGzip:
      return from_gzip(in, out);
    case Codec::kZstd:
      return ZSTD_decompress(out.data(), out.size(), in.data(), in.size()) == out.size();
    case Codec::kLz4Hadoop:
      return from_hadoop_frames(in, out) || from_lz4_block(in, out);
    case Codec::kLz4Frame:
      return from_lz4_frame(in, out);
    default:
      return from_lz4_block(in, out);
  }
}

}  // namespace

Block decompress(Codec codec, const Block& stored, std::uint64_t size) {
  if (codec == Codec::kNone) return stored;
  if (size == 0) return {};
  if (size > kMaxPageBytes) throw_unsupported("a page of over 2 GiB");
  // The best that each codec can do, with some room.
  const std::uint64_t best_ratio = codec == Codec::kZstd ? 1U << 15U : 1100;
  require(size / best_ratio <= stored.bytes.size(), "a page states an impossible size");
  auto [block, room] = new_block(size);
  require(fill_from(codec, stored.bytes, room), "a page does not decompress");
  return block;
}

}  // namespace shardwave::columnar
