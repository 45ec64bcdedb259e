#include "shardwave/loaders/pipeline/activities.h"

#include <algorithm>
#include <utility>

namespace shardwave {
namespace {

thread_local Activities::Scope* innermost = nullptr;

double in_seconds(Activities::Clock::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Activities::Scope::Scope(Activities& activities, Stage stage, std::string_view file,
                         std::optional<std::uint64_t> row)
    : activities_(activities), outer_(innermost), stage_(stage), file_(file), row_(row) {
  const std::scoped_lock lock(activities.mutex_);
  if (outer_ == nullptr) {
    activities.current_.push_back(this);
  } else {
    if (outer_->stage_ == Stage::kFetch) stage_ = Stage::kFetch;
    if (file.empty()) file_ = outer_->file_;
    if (!row) row_ = outer_->row_;
    std::ranges::replace(activities.current_, outer_, this);
  }
  innermost = this;
}

Activities::Scope::~Scope() {
  const Clock::duration taken = age();
  innermost = outer_;
  const std::scoped_lock lock(activities_.mutex_);
  activities_.totals_[static_cast<std::size_t>(stage_)] += taken - inner_;
  if (outer_ == nullptr) {
    std::erase(activities_.current_, this);
  } else {
    outer_->inner_ += taken;
    std::ranges::replace(activities_.current_, this, outer_);
  }
}

std::optional<Activities::Report> Activities::slowest() const {
  constexpr auto kDoing =
      std::to_array<std::string_view>({"fetching", "reading", "decoding", "augmenting", "converting"});
  const std::scoped_lock lock(mutex_);
  if (current_.empty()) return std::nullopt;
  const Scope& scope = *current_.front();
  return Report{{.file = std::string(scope.file_), .row = scope.row_},
                kDoing[static_cast<std::size_t>(scope.stage_)],
                in_seconds(scope.age())};
}

double Activities::seconds_in(Stage stage) const {
  const std::scoped_lock lock(mutex_);
  return in_seconds(totals_[static_cast<std::size_t>(stage)]);
}

}  // namespace shardwave
