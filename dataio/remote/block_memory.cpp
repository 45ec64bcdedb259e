#include "shardwave/dataio/remote/block_memory.h"

#include <algorithm>
#include <cstring>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

void BlockMemory::read(const Object& object, std::uint64_t offset, std::span<std::byte> out) {
  if (!is_worth_blocks(object, offset, out.size())) {
    object.fetch(offset, out);
    return;
  }
  const std::uint64_t end = (offset + out.size() + kBlockBytes - 1) / kBlockBytes;
  while (!out.empty()) {
    const std::shared_future<Block> held = block_of(object, offset / kBlockBytes, end);
    const std::span<const std::byte> rest = std::span(held.get()).subspan(offset % kBlockBytes);
    const std::size_t size = std::min(rest.size(), out.size());
    std::memcpy(out.data(), rest.data(), size);
    out = out.subspan(size);
    offset += size;
  }
}

/// Rounding a larger read out to blocks pays only if the next one goes on where it ends.
bool BlockMemory::is_worth_blocks(const Object& object, std::uint64_t offset, std::uint64_t size) {
  constexpr std::uint64_t kLargestGap = 4096;
  constexpr std::size_t kMostScans = 64;
  if (size < kBlockBytes / 2) return true;
  if (size >= 8 * kBlockBytes) return false;
  const std::scoped_lock lock(mutex_);
  const auto is_right_before = [&](const auto& end) {
    return end.first == object.key && offset - end.second <= kLargestGap;
  };
  if (entries_.contains({object.key, offset / kBlockBytes}) ||
      entries_.contains({object.key, (offset - 1) / kBlockBytes}) ||
      std::ranges::any_of(direct_ends_, is_right_before))
    return true;
  direct_ends_.emplace_back(object.key, offset + size);
  if (direct_ends_.size() > kMostScans) direct_ends_.pop_front();
  return false;
}

/// The caller goes on to want the blocks up to `end`.
std::shared_future<BlockMemory::Block> BlockMemory::block_of(const Object& object, std::uint64_t number,
                                                             std::uint64_t end) {
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find({object.key, number}); found != entries_.end()) {
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second.age);
    return found->second.block;
  }
  std::vector<std::promise<Block>> promises(end_of_fetch(object, number, end) - number);
  for (std::uint64_t i = 0; i < promises.size(); ++i) {
    const Address address{object.key, number + i};
    entries_[address] = {promises[i].get_future(), newest_first_.insert(newest_first_.begin(), address)};
  }
  std::shared_future<Block> wanted = entries_.at({object.key, number}).block;
  while (entries_.size() > most_blocks_) forget(newest_first_.back());
  lock.unlock();
  fill(object, number, promises);
  return wanted;
}

/// Reads ahead by as many blocks as are held right before, so that the requests of a scan double in size.
std::uint64_t BlockMemory::end_of_fetch(const Object& object, std::uint64_t first, std::uint64_t end) const {
  constexpr std::uint64_t kMostAhead = 32;
  std::uint64_t behind = 0;
  while (behind < std::min(first, kMostAhead) && entries_.contains({object.key, first - behind - 1}))
    ++behind;
  const std::uint64_t limit =
      std::min(std::max(end, first + behind), (object.size + kBlockBytes - 1) / kBlockBytes);
  std::uint64_t next = first + 1;
  while (next < limit && !entries_.contains({object.key, next})) ++next;
  return next;
}

void BlockMemory::fill(const Object& object, std::uint64_t first,
                       std::vector<std::promise<Block>>& promises) {
  std::size_t kept = 0;
  try {
    const std::uint64_t size = std::min(promises.size() * kBlockBytes, object.size - (first * kBlockBytes));
    const auto bytes = allocate_bytes(size);
    object.fetch(first * kBlockBytes, {bytes.get(), size});
    for (; kept < promises.size(); ++kept) {
      promises[kept].set_value(
          Block(bytes.get() + (kept * kBlockBytes), bytes.get() + std::min(size, (kept + 1) * kBlockBytes)));
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    for (; kept < promises.size(); ++kept) {
      forget({object.key, first + kept});
      promises[kept].set_exception(std::current_exception());
    }
  }
}

void BlockMemory::forget(Address address) {
  if (const auto found = entries_.extract(address)) newest_first_.erase(found.mapped().age);
}

}  // namespace shardwave
