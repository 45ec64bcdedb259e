#include "shardwave/loaders/fetch/activities.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/io/cell_source.h"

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

// An update that is lost to another thread's does no harm.
void Slowness::note_quick() {
  const int before = score_.load(std::memory_order_relaxed);
  if (before > 0) score_.store(before - 1, std::memory_order_relaxed);
  if (before == 1) slow_calls_.store(0, std::memory_order_relaxed);
}

void Slowness::note_slow(Activities::Clock::duration taken) {
  constexpr int kMostScore = 4096;
  const auto weight =
      static_cast<int>(std::clamp<std::int64_t>(taken / std::chrono::microseconds(25), weight_, kMostScore));
  score_.store(std::min(score_.load(std::memory_order_relaxed) + weight, kMostScore),
               std::memory_order_relaxed);
  slow_calls_.fetch_add(1, std::memory_order_relaxed);
}

class TimedStorage::Source : public CellSource {
 public:
  Source(const TimedStorage& storage, const Cell& opened, ByteSourcePtr bytes)
      : CellSource({.file = opened.file, .size = opened.size}), storage_(storage), bytes_(std::move(bytes)) {}

  std::uint64_t read_unit() const override { return bytes_->read_unit(); }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const Activities::Scope reading(storage_.activities_, Stage::kRead, name());
    const Sleeps before = storage_.sleeps();
    bytes_->read(offset, out);
    storage_.count(out.size(), reading.age(), before);
  }

  const TimedStorage& storage_;
  ByteSourcePtr bytes_;
};

ByteSourcePtr TimedStorage::open(const Cell& cell) const {
  const Activities::Scope opening(activities_, Stage::kRead, cell.file);
  const Sleeps before = sleeps();
  ByteSourcePtr bytes = origin_.open(cell);
  count(0, opening.age(), before);
  return std::make_shared<Source>(*this, cell, std::move(bytes));
}

TimedStorage::Sleeps TimedStorage::sleeps() const {
  const long count = slowness_.has_had_only_quick_calls() ? 0 : own_sleeps();
  return count > 0 ? Sleeps(count) : std::nullopt;
}

void TimedStorage::count(std::uint64_t bytes, Activities::Clock::duration taken, Sleeps sleeps_before) const {
  if (bytes > 0) bytes_.fetch_add(bytes, std::memory_order_relaxed);
  // Page faults and busy cores take time too, and reading ahead would only bring more of both.
  const bool was_slow = taken > std::chrono::microseconds(200) + std::chrono::nanoseconds(bytes) &&
                        (!sleeps_before || sleeps() != sleeps_before);
  // Without a count of sleeps, a thread that was only preempted cannot be told from one that waited.
  if (was_slow) {
    slowness_.note_slow(sleeps_before ? taken : Activities::Clock::duration());
  } else {
    slowness_.note_quick();
  }
}

}  // namespace shardwave
