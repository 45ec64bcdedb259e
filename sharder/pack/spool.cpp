#include "shardwave/sharder/pack/spool.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace shardwave {

void Spool::write_at(std::uint64_t offset, Bytes bytes) {
  constexpr std::uint64_t kMostInMemory = 1U << 26U;
  if (!file_ && offset + bytes.size() <= kMostInMemory) {
    memory_.replace(offset, bytes.size(), text_of(bytes));
    return;
  }
  if (!file_) {
    file_size_ = memory_.size();
    const std::string so_far = std::exchange(memory_, {});
    file_.emplace(File::temporary(folder_)).write(0, bytes_of(so_far));
  }
  file_->write(offset, bytes);
  file_size_ = std::max(file_size_, offset + bytes.size());
}

void Spool::for_each_chunk(const std::function<void(Bytes)>& take) const {
  if (!file_) {
    take(bytes_of(memory_));
    return;
  }
  std::vector<std::byte> buffer(1U << 20U);
  for (std::uint64_t offset = 0; offset < file_size_; offset += buffer.size()) {
    buffer.resize(std::min(buffer.size(), file_size_ - offset));
    file_->read(offset, buffer);
    take(buffer);
  }
}

}  // namespace shardwave
