#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace shardwave {

using Weights = std::vector<std::uint64_t>;

/// Takes turns among choices, evenly spread, so that each has exactly its weight in any run of turns as long
/// as their sum. Any turn costs the same.
class Mixer {
 public:
  explicit Mixer(const Weights& weights);

  std::size_t size() const { return sums_.size() - 1; }
  std::uint64_t total() const { return sums_.back(); }
  std::uint64_t weight(std::size_t choice) const { return sums_[choice + 1] - sums_[choice]; }

  /// total() is above 0.
  std::size_t choice_at(std::uint64_t turn) const;
  /// How often it was chosen in the turns before that one.
  std::uint64_t count_before(std::size_t choice, std::uint64_t turn) const;

 private:
  /// Of so many turns among the choices from `first` up to `end`, those that go to the ones before `middle`.
  std::uint64_t turns_on_left(std::size_t first, std::size_t middle, std::size_t end,
                              std::uint64_t turns) const;

  Weights sums_{0};
};

/// The smallest whole numbers in the same ratio: 0.7 and 0.3 give 7 and 3. Where there are none below 2^30,
/// parts of that. Throws UsageError unless all are finite and not negative, and one is positive.
Weights whole_weights(std::span<const double> weights);

/// Parts of 2^30, of which no positive weight gets none.
Weights rounded_weights(std::span<const double> weights);

}  // namespace shardwave
