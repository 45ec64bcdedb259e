#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

enum class Stage : std::uint8_t { kFetch, kRead, kDecode, kAugment, kConvert };

/// Knows what each of a loader's threads is doing, and how long each stage has taken. Thread-safe.
class Activities {
 public:
  using Clock = std::chrono::steady_clock;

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
    Activities& activities_;
    Scope* outer_;
    Stage stage_;
    std::string_view file_;
    std::optional<std::uint64_t> row_;
    Clock::time_point start_ = Clock::now();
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

 private:
  mutable std::mutex mutex_;
  /// The innermost scope of each thread that has one, in the order in which the outermost began.
  std::vector<const Scope*> current_;
  std::array<Clock::duration, 5> totals_{};
};

}  // namespace shardwave
