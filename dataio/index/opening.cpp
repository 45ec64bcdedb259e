#include "shardwave/dataio/index/opening.h"

#include <algorithm>
#include <utility>

namespace shardwave {
namespace {

thread_local const Opening::Scope* innermost_scope = nullptr;

std::uint64_t checks_for_each_of(std::uint64_t sources) {
  constexpr std::uint64_t kLookUps = 400;
  // What finding a source's format and opening its indexes takes, about.
  constexpr std::uint64_t kLookUpsToOpen = 16;
  const std::uint64_t share = kLookUps / std::max<std::uint64_t>(1, sources);
  return share - std::min(share, kLookUpsToOpen);
}

}  // namespace

Opening::Opening(std::size_t sources) : checks_per_source_(checks_for_each_of(sources)) {}

Opening::Scope::Scope(std::shared_ptr<Opening> opening)
    : opening_(std::move(opening)), outer_(std::exchange(innermost_scope, this)) {
  use_.emplace(&opening_->memo_);
}

Opening::Scope::Scope(const std::shared_ptr<SourceWatch>& watch) : outer_(innermost_scope) {
  // An overlay's parent counts as a part of the overlay.
  if (!watch || SourceWatch::current() != nullptr) return;
  opening_ = watch->shared_opening();
  watch_ = watch;
  innermost_scope = this;
  use_.emplace(&opening_->memo_);
}

Opening::Scope::~Scope() { innermost_scope = outer_; }

std::shared_ptr<Opening> Opening::current() {
  return innermost_scope != nullptr ? innermost_scope->opening_ : nullptr;
}

const ChangeNotes& Opening::notes() {
  std::call_once(reading_notes_, [&] { notes_.emplace(); });
  return notes_.value();
}

SourceWatch::SourceWatch(std::shared_ptr<Opening> opening)
    : opening_(std::move(opening)), checks_left_(opening_->checks_per_source_) {}

SourceWatch* SourceWatch::current() {
  return innermost_scope != nullptr ? innermost_scope->watch_.get() : nullptr;
}

std::shared_ptr<SourceWatch> SourceWatch::for_new_source() {
  if (innermost_scope == nullptr) return nullptr;
  return innermost_scope->watch_ ? innermost_scope->watch_
                                 : std::make_shared<SourceWatch>(innermost_scope->opening_);
}

std::uint64_t SourceWatch::allot(const WatchedFiles& files) {
  const std::scoped_lock lock(mutex_);
  const auto [allotted, is_new] =
      allotted_.try_emplace(files.key, std::max<std::uint64_t>(1, checks_left_ / 2));
  const std::uint64_t checks = std::min(allotted->second, files.count);
  if (is_new) checks_left_ -= std::min(checks_left_, checks);
  return checks;
}

void SourceWatch::set_aside(std::uint64_t look_ups) {
  const std::scoped_lock lock(mutex_);
  checks_left_ -= std::min(checks_left_, look_ups);
}

void SourceWatch::pass(WatchedFiles files, bool was_all) {
  const std::uint64_t key = files.key;
  const std::scoped_lock lock(mutex_);
  passed_.insert_or_assign(key, Passed{std::move(files), was_all});
}

void SourceWatch::forget(std::uint64_t key) {
  const std::scoped_lock lock(mutex_);
  passed_.erase(key);
}

bool SourceWatch::has_passed(const WatchedFiles& files) const {
  const std::scoped_lock lock(mutex_);
  return passed_.contains(files.key);
}

std::vector<SourceWatch::Passed> SourceWatch::passed() const {
  std::vector<Passed> all;
  const std::scoped_lock lock(mutex_);
  all.reserve(passed_.size());
  for (const auto& [key, one] : passed_) all.push_back(one);
  return all;
}

}  // namespace shardwave
