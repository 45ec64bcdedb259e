#include "shardwave/loaders/fetch/supply.h"

#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {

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
      memory_(source_),
      front_(options.cache_dir.empty() ? static_cast<const Storage&>(memory_)
                                       : cache_.emplace(options.cache_dir, source_,
                                                        CacheOptions{options.cache_limit, options.observer}),
             activities) {}

std::shared_ptr<void> Supply::fetch(const Announce& announce, const CacheUse& use,
                                    const std::function<bool()>& may_fetch) const noexcept {
  if (!is_worth_fetching()) return nullptr;  // It was when this was planned.
  try {
    const Activities::Scope fetching(activities_, Stage::kFetch);
    const NotingStorage noting(front_);
    announce(noting);
    const std::vector<CellRange>& ranges = noting.ranges();
    locating_.note(fetching.age() >
                   std::chrono::milliseconds(1) + (ranges.size() * std::chrono::microseconds(20)));
    if (ranges.empty() || !is_worth_reading()) return nullptr;
    const Activities::Scope named(activities_, Stage::kFetch, ranges.front().cell.file);
    if (!cache_) return may_fetch() ? memory_.fetch(ranges) : nullptr;
    NodeCache::Hold pins = cache_->fetch(ranges, use, may_fetch);
    return pins.empty() ? nullptr : std::make_shared<NodeCache::Hold>(std::move(pins));
  } catch (...) {
    return nullptr;
  }
}

}  // namespace shardwave
