#include "shardwave/sharder/shards/spool.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/huge_pages.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostInMemory = 1U << 26U;

}  // namespace

void Spool::reserve(std::uint64_t bytes) {
  if (file_ || bytes <= capacity_) return;
  if (bytes > kMostInMemory) {
    File file = File::temporary(folder_);
    file.write(0, {memory_.get(), size_});
    file_ = std::move(file);
    memory_.reset();
    return;
  }
  std::shared_ptr<std::byte> larger = allocate_in_huge_pages(bytes);
  std::copy_n(memory_.get(), size_, larger.get());
  memory_ = std::move(larger);
  capacity_ = bytes;
}

void Spool::write_at(std::uint64_t offset, Bytes bytes) {
  const std::uint64_t end = offset + bytes.size();
  if (end > capacity_) reserve(std::max(end, std::min(2 * capacity_, kMostInMemory)));
  if (file_) {
    file_->write(offset, bytes);
  } else {
    std::ranges::copy(bytes, memory_.get() + offset);
  }
  size_ = std::max(size_, end);
}

void Spool::for_each_chunk(const std::function<void(Bytes)>& take) const {
  if (!file_) {
    take({memory_.get(), size_});
    return;
  }
  std::vector<std::byte> buffer(1U << 20U);
  for (std::uint64_t offset = 0; offset < size_; offset += buffer.size()) {
    buffer.resize(std::min(buffer.size(), size_ - offset));
    file_->read(offset, buffer);
    take(buffer);
  }
}

}  // namespace shardwave
