#include "shardwave/loaders/fetch/supply.h"

#include "shardwave/dataio/io/noting_storage.h"

namespace shardwave {

Supply::Supply(const LoaderOptions& options, Activities& activities)
    : activities_(activities),
      retrying_(*options.storage, options.observer),
      source_(retrying_, activities),
      verifying_(source_),
      memory_(verifying_),
      front_(options.cache_dir.empty() ? static_cast<const Storage&>(memory_)
                                       : cache_.emplace(options.cache_dir, source_,
                                                        CacheOptions{options.cache_limit, options.observer}),
             activities) {}

std::shared_ptr<void> Supply::fetch(const Announce& announce, const CacheUse& use,
                                    const std::stop_token& stop) const noexcept {
  if (!is_worth_fetching()) return nullptr;  // It was when this was planned.
  try {
    const Activities::Scope fetching(activities_, Stage::kFetch);
    const NotingStorage noting(front_);
    announce(noting);
    if (noting.ranges().empty()) return nullptr;
    const Activities::Scope named(activities_, Stage::kFetch, noting.ranges().front().cell.file);
    if (!cache_) return memory_.fetch(noting.ranges());
    return std::make_shared<NodeCache::Hold>(cache_->fetch(noting.ranges(), use, stop));
  } catch (...) {
    return nullptr;
  }
}

}  // namespace shardwave
