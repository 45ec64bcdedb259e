#include "shardwave/sharder/cache/slot_store.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <utility>

#include "shardwave/sharder/cache/layout.h"

namespace shardwave {
namespace {

/// So many slots in a row share a stripe.
constexpr std::uint64_t kRunSlots = 32;
constexpr std::uint64_t kRoundSlots = kRunSlots * kStripes;

std::uint64_t stripe_of(std::uint64_t slot) { return slot / kRunSlots % kStripes; }

std::uint64_t offset_of(std::uint64_t slot) {
  return ((slot / kRoundSlots * kRunSlots) + (slot % kRunSlots)) * kPageBytes;
}

}  // namespace

SlotStore::SlotStore(const CacheFolder& folder) : fs_(folder.fs()) {
  for (std::uint64_t stripe = 0; stripe < kStripes; ++stripe) {
    stripes_.push_back(folder.open(stripe_name(stripe)));
    // What follows a read is another row or a hole, so the kernel's reading ahead would be wasted.
    ::posix_fadvise(stripes_.back().descriptor(), 0, 0, POSIX_FADV_RANDOM);
  }
}

/// `visit` gets a file, an offset in it, the bytes that came before, and a size.
template <class Visit>
void SlotStore::for_each_extent(Slots slots, std::uint64_t offset, std::uint64_t size,
                                const Visit& visit) const {
  for (std::uint64_t done = 0; done < size;) {
    const std::uint64_t first = (offset + done) / kPageBytes;
    std::uint64_t end = first + 1;
    while (end < slots.size() && slots[end] == slots[end - 1] + 1 && slots[end] % kRunSlots != 0) ++end;
    const std::uint64_t count = std::min(size, (end * kPageBytes) - offset) - done;
    visit(stripes_[stripe_of(slots[first])], offset_of(slots[first]) + ((offset + done) % kPageBytes), done,
          count);
    done += count;
  }
}

void SlotStore::read(Slots slots, std::uint64_t offset, std::span<std::byte> out) const {
  for_each_extent(slots, offset, out.size(), [&](const File& file, auto at, auto done, auto count) {
    const std::span<std::byte> part = out.subspan(done, count);
    // A buffer that is used again must not pass its old content off as the cache's.
    std::ranges::fill(part.subspan(file.read_some(at, part)), std::byte{});
  });
}

void SlotStore::read_apart(Slots slots, std::uint64_t offset,
                           std::span<const std::span<std::byte>> parts) const {
  std::uint64_t size = 0;
  for (const std::span<std::byte> part : parts) size += part.size();
  std::vector<iovec> vectors;
  vectors.reserve(parts.size());
  auto next = parts.begin();
  std::span<std::byte> rest;
  for_each_extent(slots, offset, size, [&](const File& file, auto at, auto, auto count) {
    vectors.clear();
    for (std::uint64_t left = count; left > 0;) {
      if (rest.empty()) rest = *next++;
      const std::size_t taken = std::min<std::size_t>(left, rest.size());
      vectors.push_back({rest.data(), taken});
      rest = rest.subspan(taken);
      left -= taken;
    }
    std::ignore =
        ::preadv(file.descriptor(), vectors.data(), static_cast<int>(vectors.size()), static_cast<off_t>(at));
  });
}

void SlotStore::write(Slots slots, std::uint64_t offset, Bytes bytes) const {
  for_each_extent(slots, offset, bytes.size(), [&](const File& file, auto at, auto done, auto count) {
    fs_.write(file, at, bytes.subspan(done, count));
  });
}

SlotStore::Pin SlotStore::pin(std::vector<std::uint64_t> slots) {
  {
    const std::scoped_lock lock(mutex_);
    for (const std::uint64_t slot : slots) ++pins_[slot];
  }
  const auto kept = std::make_shared<std::vector<std::uint64_t>>(std::move(slots));
  Pin pin(kept.get(), [this, kept](const auto*) { unpin(*kept); });
  for_each_extent(*pin, 0, pin->size() * kPageBytes, [](const File& file, auto at, auto, auto count) {
    std::ignore = file.lock_shared({}, at, count);  // Nobody takes these exclusively.
  });
  return pin;
}

void SlotStore::unpin(Slots slots) noexcept {
  const std::scoped_lock lock(mutex_);
  std::size_t first = 0;
  for (std::size_t i = 0; i <= slots.size(); ++i) {
    if (i < slots.size() && --pins_[slots[i]] == 0) {
      pins_.erase(slots[i]);
      continue;
    }
    for_each_extent(slots.first(i), first * kPageBytes, (i - first) * kPageBytes,
                    [](const File& file, auto at, auto, auto count) { file.unlock(at, count); });
    first = i + 1;
  }
}

bool SlotStore::is_pinned(std::uint64_t slot) const {
  if (const std::scoped_lock lock(mutex_); pins_.contains(slot)) return true;
  return stripes_[stripe_of(slot)].is_locked_by_another(offset_of(slot), kPageBytes);
}

void SlotStore::shrink_to(std::uint64_t slots) const {
  for (std::uint64_t stripe = 0; stripe < kStripes; ++stripe) {
    const std::uint64_t before = stripe * kRunSlots;
    const std::uint64_t in_last_round = std::clamp(slots % kRoundSlots, before, before + kRunSlots) - before;
    const std::uint64_t bytes = ((slots / kRoundSlots * kRunSlots) + in_last_round) * kPageBytes;
    if (stripes_[stripe].stamp().size > bytes) stripes_[stripe].truncate(bytes);
  }
}

}  // namespace shardwave
