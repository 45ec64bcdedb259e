#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

enum class Stage : std::uint8_t { kFetch, kRead, kDecode, kAugment, kConvert };

/// Knows what each of a loader's threads is doing, and how long each stage has taken. Thread-safe.
class Activities {
 public:
  using Clock = std::chrono::steady_clock;

  struct Ledger;

  /// Lasts as long as the thread is in that stage. One within another takes its time out of the outer one.
  class Scope {
   public:
    /// `file` outlives this object.
    Scope(Activities& activities, Stage stage, std::string_view file = {},
          std::optional<std::uint64_t> row = {});
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    Clock::duration age() const { return Clock::now() - start_; }

   private:
    friend class Activities;
    Ledger& ledger_;
    Scope* outer_;
    Stage stage_;
    std::string_view file_;
    std::optional<std::uint64_t> row_;
    Clock::time_point start_ = Clock::now();
    Clock::time_point outermost_start_ = start_;
    Clock::duration inner_{};
  };

  struct Report {
    Place place;
    /// Such as "reading".
    std::string_view doing;
    double seconds = 0;
  };

  /// What the thread that has been at its work longest is doing now.
  std::optional<Report> slowest() const;
  double seconds_in(Stage stage) const;

  /// Of a few threads, and mostly of one, so that threads do not wait for each other.
  struct alignas(128) Ledger {
    mutable std::mutex mutex;
    /// The innermost scope of each thread that has one.
    std::vector<const Scope*> current;
    std::array<Clock::duration, 5> totals{};
  };

 private:
  Ledger& own_ledger();

  std::vector<Ledger> ledgers_ = std::vector<Ledger>(128);
};

/// Tells whether more than a few of the latest calls were slow. At first they count as that. Thread-safe.
class Slowness {
 public:
  /// One slow call outweighs so many quick ones at least.
  explicit Slowness(int weight) : weight_(weight), score_((2 * weight) + 16) {}

  void note_quick();
  /// A long wait counts for more, so that a few distant rows among many near ones are not waited for.
  void note_slow(Activities::Clock::duration taken);
  bool is_slow() const { return score_.load(std::memory_order_relaxed) > 2 * weight_; }
  /// By so many calls that it is no passing delay.
  bool is_proven() const { return is_slow() && slow_calls_.load(std::memory_order_relaxed) >= 6; }
  bool has_had_only_quick_calls() const { return score_.load(std::memory_order_relaxed) == 0; }

 private:
  int weight_;
  std::atomic<int> score_;
  /// Since the score was last 0.
  std::atomic<std::uint64_t> slow_calls_ = 0;
};

/// Passes on openings and reads as activities, counts their bytes, and notices when they have to wait.
class TimedStorage : public Storage {
 public:
  /// Both outlive this object.
  TimedStorage(const Storage& origin, Activities& activities) : origin_(origin), activities_(activities) {}

  ByteSourcePtr open(const Cell& cell) const override;

  std::uint64_t bytes_read() const { return bytes_; }
  /// Whether calls have waited longer than the page cache would take.
  const Slowness& slowness() const { return slowness_; }

 private:
  class Source;

  /// How often this thread has slept so far. It is looked up only while calls seem slow.
  using Sleeps = std::optional<long>;
  Sleeps sleeps() const;

  void count(std::uint64_t bytes, Activities::Clock::duration taken, Sleeps sleeps_before) const;

  const Storage& origin_;
  Activities& activities_;
  mutable std::atomic<std::uint64_t> bytes_ = 0;
  mutable Slowness slowness_{16};
};

}  // namespace shardwave
