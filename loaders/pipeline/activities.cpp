#include "shardwave/loaders/pipeline/activities.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace shardwave {
namespace {

thread_local Activities::Scope* innermost = nullptr;

double in_seconds(Activities::Clock::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Activities::Scope::Scope(Activities& activities, Stage stage, std::string_view file,
                         std::optional<std::uint64_t> row)
    : ledger_(activities.own_ledger()), outer_(innermost), stage_(stage), file_(file), row_(row) {
  const std::scoped_lock lock(ledger_.mutex);
  if (outer_ == nullptr) {
    ledger_.current.push_back(this);
  } else {
    if (outer_->stage_ == Stage::kFetch) stage_ = Stage::kFetch;
    if (file.empty()) file_ = outer_->file_;
    if (!row) row_ = outer_->row_;
    outermost_start_ = outer_->outermost_start_;
    std::ranges::replace(ledger_.current, outer_, this);
  }
  innermost = this;
}

Activities::Scope::~Scope() {
  const Clock::duration taken = age();
  innermost = outer_;
  const std::scoped_lock lock(ledger_.mutex);
  ledger_.totals[static_cast<std::size_t>(stage_)] += taken - inner_;
  if (outer_ == nullptr) {
    std::erase(ledger_.current, this);
  } else {
    outer_->inner_ += taken;
    std::ranges::replace(ledger_.current, this, outer_);
  }
}

std::optional<Activities::Report> Activities::slowest() const {
  constexpr auto kDoing =
      std::to_array<std::string_view>({"fetching", "reading", "decoding", "augmenting", "converting"});
  std::optional<Report> report;
  Clock::time_point earliest = Clock::time_point::max();
  for (const Ledger& ledger : ledgers_) {
    const std::scoped_lock lock(ledger.mutex);
    for (const Scope* scope : ledger.current) {
      if (scope->outermost_start_ >= earliest) continue;
      earliest = scope->outermost_start_;
      report = {{.file = std::string(scope->file_), .row = scope->row_},
                kDoing[static_cast<std::size_t>(scope->stage_)],
                in_seconds(scope->age())};
    }
  }
  return report;
}

double Activities::seconds_in(Stage stage) const {
  Clock::duration total{};
  for (const Ledger& ledger : ledgers_) {
    const std::scoped_lock lock(ledger.mutex);
    total += ledger.totals[static_cast<std::size_t>(stage)];
  }
  return in_seconds(total);
}

Activities::Ledger& Activities::own_ledger() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t own = threads++;
  return ledgers_[own % ledgers_.size()];
}

}  // namespace shardwave
