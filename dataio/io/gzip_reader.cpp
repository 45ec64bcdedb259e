#include "shardwave/dataio/io/gzip_reader.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

bool is_gzip(const ByteSource& source) { return source.read_text(0, 3) == "\x1F\x8B\x08"; }

void GzipReader::End::operator()(z_stream_s* stream) const noexcept {
  inflateEnd(stream);
  std::default_delete<z_stream>()(stream);
}

GzipReader::GzipReader(ByteSourcePtr source) : source_(std::move(source)), stream_(new z_stream{}) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  if (inflateInit2(stream_.get(), kGzipWindow) != Z_OK) throw std::bad_alloc();
}

std::uint64_t GzipReader::source_bytes_read() const { return offset_ - stream_->avail_in; }

bool GzipReader::refill() {
  input_ = source_->read_text(offset_, 1U << 18U);
  offset_ += input_.size();
  stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
  stream_->avail_in = static_cast<uInt>(input_.size());
  return !input_.empty();
}

std::size_t GzipReader::read(std::span<std::byte> out) {
  std::size_t done = 0;
  while (done < out.size()) {
    const bool has_input = stream_->avail_in > 0 || refill();
    if (!inside_member_) {
      if (!has_input) break;
      if (*stream_->next_in == 0) {  // Tape and tar tools pad with zeros.
        ++stream_->next_in;
        --stream_->avail_in;
        continue;
      }
      inflateReset(stream_.get());
      inside_member_ = true;
    }
    const auto room = static_cast<uInt>(std::min<std::size_t>(out.size() - done, 1U << 30U));
    stream_->next_out = reinterpret_cast<Bytef*>(&out[done]);
    stream_->avail_out = room;
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    done += room - stream_->avail_out;
    if (status == Z_STREAM_END) {
      inside_member_ = false;
    } else if (status != Z_OK) {
      throw DataError({.file = source_->name()},
                      has_input ? fmt::format("the gzip stream is damaged near byte {}", source_bytes_read())
                                : "the gzip stream is cut short",
                      "copy or compress the file again");
    }
  }
  return done;
}

}  // namespace shardwave
