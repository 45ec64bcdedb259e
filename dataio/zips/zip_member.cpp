#include "shardwave/dataio/zips/zip_member.h"

#include <bzlib.h>
#include <fmt/core.h>
#include <libdeflate.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {
namespace {

/// Decompresses some of `in` into `out`, and shortens both by what it used. Returns false for damage.
using Decompress = std::function<bool(std::span<char>& in, std::span<char>& out)>;

/// The streams of zlib and libbz2 have the same members.
template <class Stream, class Run>
int run_stream(Stream& stream, std::span<char>& in, std::span<char>& out, const Run& run) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(in.data());
  stream.avail_in = static_cast<unsigned>(in.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = static_cast<unsigned>(out.size());
  const int status = run();
  in = in.last(stream.avail_in);
  out = out.last(stream.avail_out);
  return status;
}

template <class Stream>
std::shared_ptr<Stream> new_stream(int (*end)(Stream*)) {
  return {new Stream{}, [end](Stream* stream) {
            end(stream);
            std::default_delete<Stream>()(stream);
          }};
}

Decompress decompressor_for(std::uint16_t method) {
  if (method == kZipDeflate) {
    const auto stream = new_stream(inflateEnd);
    if (inflateInit2(stream.get(), -MAX_WBITS) != Z_OK) throw std::bad_alloc();
    return [stream](std::span<char>& in, std::span<char>& out) {
      const int status = run_stream(*stream, in, out, [&] { return inflate(stream.get(), Z_NO_FLUSH); });
      return status == Z_OK || status == Z_STREAM_END;
    };
  }
  if (method == kZipBzip2) {
    const auto stream = new_stream(BZ2_bzDecompressEnd);
    if (BZ2_bzDecompressInit(stream.get(), 0, 0) != BZ_OK) throw std::bad_alloc();
    return [stream](std::span<char>& in, std::span<char>& out) {
      return run_stream(*stream, in, out, [&] { return BZ2_bzDecompress(stream.get()); }) >= 0;
    };
  }
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return [context](std::span<char>& in, std::span<char>& out) {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const bool is_sound = ZSTD_isError(ZSTD_decompressStream(context.get(), &to, &from)) == 0;
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    return is_sound;
  };
}

[[noreturn]] void throw_damaged_member(const std::string& name, const char* finding) {
  throw DataError({.file = name}, finding, "the zip is damaged, so copy it again");
}

void check_crc(Bytes content, std::uint32_t crc, const std::string& name) {
  if (libdeflate_crc32(0, content.data(), content.size()) != crc)
    throw_damaged_member(name, "does not match its CRC");
}

class StoredMember : public CellSource {
 public:
  StoredMember(ByteSourcePtr stored, std::uint32_t crc)
      : CellSource({.file = stored->name(), .size = stored->size()}), stored_(std::move(stored)), crc_(crc) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    stored_->read(offset, out);
    if (out.size() == size()) check_crc(out, crc_, name());
  }

  ByteSourcePtr stored_;
  std::uint32_t crc_;
};

class CompressedMember : public CellSource {
 public:
  CompressedMember(ByteSourcePtr stored, const ZipEntry& entry)
      : CellSource({.file = stored->name(), .size = entry.size}),
        stored_(std::move(stored)),
        method_(entry.method),
        crc_(entry.crc) {}

 private:
  static constexpr std::size_t kStepBytes = 1U << 20U;
  /// A scan wants only the header.
  static constexpr std::size_t kFirstStepBytes = 1U << 16U;

  struct Progress {
    std::string content;
    Decompress decompress;
    std::string input;
    std::span<char> unused;
    std::uint64_t taken = 0;
  };

  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    try {
      while (so_far_.content.size() < offset + out.size()) unpack_more();
    } catch (...) {
      so_far_ = {};
      throw;
    }
    std::memcpy(out.data(), &so_far_.content[offset], out.size());
  }

  void unpack_more() const {
    auto& [content, decompress, input, unused, taken] = so_far_;
    if (!decompress) decompress = decompressor_for(method_);
    const std::size_t before = content.size();
    const std::size_t step = before == 0 ? kFirstStepBytes : kStepBytes;
    // Growing by doubling would take up to three times the memory.
    if (before > 0) content.reserve(size());
    content.resize(std::min<std::uint64_t>(size(), before + step));
    for (std::span<char> room = std::span(content).subspan(before); !room.empty();) {
      if (unused.empty()) {
        input = stored_->read_text(taken, step);
        taken += input.size();
        unused = input;
      }
      const std::size_t left = unused.size() + room.size();
      if (!decompress(unused, room) || unused.size() + room.size() == left)
        throw_damaged_member(name(), "cannot be decompressed");
    }
    if (content.size() < size()) return;
    check_crc(bytes_of(content), crc_, name());
    so_far_ = {.content = std::move(content)};
  }

  ByteSourcePtr stored_;
  std::uint16_t method_;
  std::uint32_t crc_;
  mutable std::mutex mutex_;
  mutable Progress so_far_;
};

}  // namespace

void check_zip_member(const ZipEntry& entry, const std::string& name) {
  constexpr const char* kUnpack = "unpack the zip, and name what it held";
  if (entry.is_encrypted) throw DataError({.file = name}, "is protected by a password", kUnpack);
  if (entry.method == kZipStored) return;
  if (entry.method != kZipDeflate && entry.method != kZipBzip2 && entry.method != kZipZstd) {
    throw DataError({.file = name},
                    fmt::format("is compressed by {}, which is not read", zip_method_name(entry.method)),
                    kUnpack);
  }
  if (entry.size > kMaxUnpackedMemberBytes) {
    throw DataError(
        {.file = name},
        fmt::format("is compressed, and beyond the limit of {} GiB", kMaxUnpackedMemberBytes >> 30U),
        kUnpack);
  }
  if (entry.size > kMaxBytesAtAnyZipRatio && entry.size / kMaxZipRatio > entry.stored_size) {
    throw DataError({.file = name},
                    fmt::format("would unpack to over {} MiB and over {} times its size, which is the limit",
                                kMaxBytesAtAnyZipRatio >> 20U, kMaxZipRatio),
                    kUnpack);
  }
}

ByteSourcePtr open_zip_member(ByteSourcePtr stored, const ZipEntry& entry) {
  if (entry.method == kZipStored) return std::make_shared<StoredMember>(std::move(stored), entry.crc);
  return std::make_shared<CompressedMember>(std::move(stored), entry);
}

}  // namespace shardwave
