#include "shardwave/sharder/cache/page_index.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace shardwave {
namespace {

/// A larger number is damage, and would overflow as an offset.
constexpr std::uint64_t kMostSlots = std::uint64_t{1} << 40U;

std::uint64_t hash_of(const PageId& page) { return checksum(record_bytes(page)) | (std::uint64_t{1} << 63U); }

/// At this load, one bucket in a million overflows.
std::uint64_t buckets_for(std::uint64_t slots) { return std::bit_ceil((slots + 3) / 4); }

}  // namespace

PageIndex::PageIndex(const CacheFolder& folder) : fs_(folder.fs()), file_(folder.open(kIndexName)) {
  refresh();
}

std::uint64_t PageIndex::offset_of(std::uint64_t hash) const {
  return (hash & (buckets_ - 1)) * sizeof(Bucket);
}

PageIndex::Bucket PageIndex::bucket_at(std::uint64_t offset) const {
  Bucket bucket{};
  file_.read_some(offset, std::as_writable_bytes(std::span(bucket)));
  return bucket;
}

std::optional<std::uint64_t> PageIndex::find(const PageId& page) const {
  const std::uint64_t hash = hash_of(page);
  for (const Entry& entry : bucket_at(offset_of(hash))) {
    if (entry.hash == hash && entry.slot < kMostSlots) return entry.slot;
  }
  return std::nullopt;
}

void PageIndex::refresh() {
  buckets_ = std::bit_floor(std::max<std::uint64_t>(1, file_.stamp().size / sizeof(Bucket)));
}

void PageIndex::grow_for(std::uint64_t slots) {
  // Appending a copy doubles it: each entry is then in its new bucket, and its twin counts as free.
  for (; buckets_ < buckets_for(slots); buckets_ = 2 * buckets_) {
    const std::uint64_t half = buckets_ * sizeof(Bucket);
    std::vector<std::byte> buffer(std::min<std::uint64_t>(half, 1U << 20U));
    for (std::uint64_t offset = 0; offset < half; offset += buffer.size()) {
      file_.read_some(offset, buffer);
      fs_.write(file_, half + offset, buffer);
    }
  }
}

bool PageIndex::clear_if_too_large_for(std::uint64_t slots) {
  if (file_.stamp().size <= buckets_for(slots) * sizeof(Bucket)) return false;
  file_.truncate(0);
  refresh();
  grow_for(slots);
  return true;
}

void PageIndex::insert(const PageId& page, std::uint64_t slot) {
  const Entry entry{.hash = hash_of(page), .slot = slot};
  const std::uint64_t offset = offset_of(entry.hash);
  const Bucket bucket = bucket_at(offset);
  const auto* place = std::ranges::find(bucket, entry.hash, &Entry::hash);
  if (place == bucket.end()) {
    place = std::ranges::find_if(
        bucket, [&](const Entry& other) { return other.hash == 0 || offset_of(other.hash) != offset; });
  }
  const auto position =
      place == bucket.end() ? slot % bucket.size() : static_cast<std::uint64_t>(place - bucket.begin());
  fs_.write(file_, offset + (position * sizeof entry), record_bytes(entry));
}

void PageIndex::erase(const PageId& page) {
  const std::uint64_t hash = hash_of(page);
  const Bucket bucket = bucket_at(offset_of(hash));
  for (std::uint64_t i = 0; i < bucket.size(); ++i) {
    if (bucket[i].hash == hash)
      fs_.write(file_, offset_of(hash) + (i * sizeof(Entry)), record_bytes(Entry{}));
  }
}

}  // namespace shardwave
