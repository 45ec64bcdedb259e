#include "shardwave/dataio/columns/few_reads.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "shardwave/dataio/columns/file_checksums.h"
#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kHeadBytes = 4096;
constexpr std::uint64_t kPieceOfScanBytes = 2U << 20U;

/// Has the start of a file, and the piece in which long reads go on.
class ScannedFile : public CellSource {
 public:
  ScannedFile(ByteSourcePtr file, std::string head, bool reads_ahead)
      : CellSource({.file = file->name(), .size = file->size()}),
        file_(std::move(file)),
        head_(std::move(head)),
        reads_ahead_(reads_ahead) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    constexpr std::uint64_t kLongReadBytes = 1U << 16U;
    const auto take_from = [&](const std::string& bytes, std::uint64_t start) {
      if (offset < start || offset + out.size() > start + bytes.size()) return false;
      std::memcpy(out.data(), &bytes[offset - start], out.size());
      return true;
    };
    const std::scoped_lock lock(mutex_);
    if (take_from(head_, 0) || take_from(piece_, piece_start_)) return;
    if (!reads_ahead_ || out.size() < kLongReadBytes || out.size() > kPieceOfScanBytes) {
      file_->read(offset, out);
      return;
    }
    piece_ = file_->read_text(offset, kPieceOfScanBytes);
    piece_start_ = offset;
    take_from(piece_, piece_start_);
  }

  ByteSourcePtr file_;
  std::string head_;
  bool reads_ahead_;
  mutable std::mutex mutex_;
  mutable std::string piece_;
  mutable std::uint64_t piece_start_ = 0;
};

}  // namespace

ByteSourcePtr with_few_reads(ByteSourcePtr file,
                             const std::function<bool(std::string_view head)>& reads_all) {
  const std::uint64_t size = file->size();
  if (size <= kMostBytesReadWhole) return in_memory(file->name(), file->read_text(0, size));
  std::string head = file->read_text(0, kHeadBytes);
  const bool wants_all = reads_all && reads_all(head);
  if (!wants_all || size > kPieceOfScanBytes)
    return std::make_shared<ScannedFile>(std::move(file), std::move(head), wants_all);
  head.resize(size);
  file->read(kHeadBytes, std::as_writable_bytes(std::span(head)).subspan(kHeadBytes));
  return in_memory(file->name(), std::move(head));
}

}  // namespace shardwave
