#include "shardwave/dataio/formats/tar/bzip2_reader.h"

#include <bzlib.h>
#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <utility>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

bool is_bzip2(const ByteSource& source) {
  const std::string head = source.read_text(0, 10);
  return head.starts_with("BZh") && head.ends_with("1AY&SY");
}

class Bzip2Reader::Stream : public bz_stream {
 public:
  Stream() : bz_stream{} {
    if (BZ2_bzDecompressInit(this, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { BZ2_bzDecompressEnd(this); }
};

Bzip2Reader::Bzip2Reader(ByteSourcePtr source) : source_(std::move(source)) {}

std::size_t Bzip2Reader::read(std::span<std::byte> out) {
  std::size_t done = 0;
  while (done < out.size()) {
    if (used_ == input_.size()) {
      input_ = source_->read_text(offset_, 1U << 20U);
      offset_ += input_.size();
      used_ = 0;
    }
    if (!stream_) {
      if (input_.empty()) break;
      // Tape and tar tools pad with zeros.
      used_ = std::min(input_.size(), input_.find_first_not_of('\0', used_));
      if (used_ == input_.size()) continue;
      stream_ = std::make_shared<Stream>();
    }
    const auto room = static_cast<unsigned>(std::min<std::size_t>(out.size() - done, 1U << 30U));
    stream_->next_in = &input_[used_];
    stream_->avail_in = static_cast<unsigned>(input_.size() - used_);
    stream_->next_out = reinterpret_cast<char*>(&out[done]);
    stream_->avail_out = room;
    const int status = BZ2_bzDecompress(stream_.get());
    used_ = input_.size() - stream_->avail_in;
    done += room - stream_->avail_out;
    if (status == BZ_STREAM_END) {
      stream_.reset();
    } else if (status != BZ_OK || (input_.empty() && stream_->avail_out == room)) {
      throw DataError({.file = source_->name()},
                      status == BZ_OK
                          ? "the bzip2 stream is cut short"
                          : fmt::format("the bzip2 stream is damaged near byte {}", source_bytes_read()),
                      "copy or compress the file again");
    }
  }
  return done;
}

}  // namespace shardwave
