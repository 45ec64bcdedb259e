#include "shardwave/loaders/fetch/supply.h"

#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {
namespace {

/// Writing into fresh pages of a file may be as slow as 500 MB/s, and this is a fortieth of that.
constexpr double kCheapBytesPerCpuSecond = 12.5e6;

}  // namespace

ByteSourcePtr Supply::Scattered::open(const Cell& cell) const {
  if (cell.pattern != ReadPattern::kUnknown || !is_url(cell.file)) return origin_.open(cell);
  Cell marked = cell;
  marked.pattern = ReadPattern::kScattered;
  return origin_.open(marked);
}

Supply::Supply(const LoaderOptions& options, Activities& activities, bool has_files_to_scan)
    : activities_(activities),
      has_files_to_scan_(has_files_to_scan),
      scattered_(*options.storage),
      retrying_(scattered_, options.observer),
      source_(retrying_, activities),
      verifying_(source_),
      memory_(source_,
              options.cache_dir.empty()
                  ? static_cast<const Storage&>(verifying_)
                  : checked_.emplace(cache_.emplace(options.cache_dir, source_,
                                                    CacheOptions{options.cache_limit, options.observer}),
                                     source_)),
      ration_(kCheapBytesPerCpuSecond * options.threads.value_or(1)),
      front_(memory_, activities) {}

bool Supply::is_cache_warm() const {
  constexpr std::uint64_t kConvincingHits = 2048;
  return hits_ >= kConvincingHits && bytes_before_hits_ == source_bytes();
}

void Supply::count_fetch(bool fits) const {
  const std::uint64_t bytes = source_bytes();
  if (bytes_before_hits_.exchange(bytes) == bytes && fits) {
    ++hits_;
  } else {
    hits_ = 0;
  }
}

std::shared_ptr<void> Supply::fetch_into_cache(const std::vector<CellRange>& ranges, const CacheUse& use,
                                               Keeping keeping,
                                               const std::function<bool()>& may_fetch) const {
  const NodeCache& cache = cache_.value();
  const std::uint64_t refusals = cache.refusals();
  NodeCache::Hold pins = cache.fetch(ranges, use, [&](std::uint64_t bytes) {
    if (keeping == Keeping::kIfCheap) ration_.spend(bytes);
    return may_fetch();
  });
  count_fetch(use.fits);
  // A full disk must not leave the decoding threads to wait for the source.
  if (cache.refusals() != refusals && keeping != Keeping::kOrNothing && !cache.seems_to_have(ranges))
    return may_fetch() ? memory_.fetch(ranges) : nullptr;
  return pins.empty() ? nullptr : std::make_shared<NodeCache::Hold>(std::move(pins));
}

std::shared_ptr<void> Supply::fetch(const Announce& announce, const CacheUse& use, Keeping keeping,
                                    bool tiny_crops, const std::function<bool()>& may_fetch) const noexcept {
  if (!is_worth_fetching()) return nullptr;  // It was when this was planned.
  try {
    const Activities::Scope fetching(activities_, Stage::kFetch);
    const NotingStorage noting(front_);
    announce(noting);
    std::vector<CellRange> ranges = noting.ranges();
    for (CellRange& range : ranges) {
      if (tiny_crops && range.size < range.cell.size) range.cell.pattern = ReadPattern::kExact;
    }
    if (fetching.age() > std::chrono::milliseconds(1) + (ranges.size() * std::chrono::microseconds(20))) {
      locating_.note_slow({});
    } else {
      locating_.note_quick();
    }
    if (ranges.empty() || !is_worth_reading()) return nullptr;
    const Activities::Scope named(activities_, Stage::kFetch, ranges.front().cell.file);
    if (!cache_ || (keeping == Keeping::kIfCheap && !ration_.has_any() && !cache_->seems_to_have(ranges)))
      return may_fetch() ? memory_.fetch(std::move(ranges)) : nullptr;
    return fetch_into_cache(ranges, use, keeping, may_fetch);
  } catch (...) {
    return nullptr;
  }
}

}  // namespace shardwave
