#include "shardwave/loaders/fetch/read_limit.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "shardwave/dataio/core/random.h"

namespace shardwave::test {
namespace {

/// By Little's law, a source that is full makes each fetch take as long as it needs for all that are under
/// way.
struct ModelSource {
  double delay_s = 0;
  double fetches_per_second = 0;

  double enough() const { return delay_s * fetches_per_second; }

  /// Returns the least and the greatest limit of the second half.
  std::pair<int, int> serve(ReadLimit& limit, RandomKey key) const {
    constexpr std::uint64_t kFetches = 20'000;
    std::pair range(256, 0);
    for (std::uint64_t i = 0; i < kFetches; ++i) {
      const double jitter = 0.5 + (static_cast<double>(key.with(i).below(1000)) / 1000);
      limit.note_reached();
      limit.note_time(ReadLimit::Seconds(jitter * std::max(delay_s, limit.value() / fetches_per_second)));
      if (i > kFetches / 2)
        range = {std::min(range.first, limit.value()), std::max(range.second, limit.value())};
    }
    return range;
  }
};

TEST(ReadLimit, FillsAnySourceWithoutALongQueueAlsoAfterItChanges) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    ReadLimit limit(256);
    for (const RandomKey key : {RandomKey(seed).with("first"), RandomKey(seed).with("second")}) {
      const ModelSource source{.delay_s = 0.002 * static_cast<double>(1 + key.with("delay").below(100)),
                               .fetches_per_second = 10.0 * (1U << key.with("rate").below(10))};
      const auto [least, most] = source.serve(limit, key);
      if (source.enough() <= 256) {
        EXPECT_GE(most, source.enough()) << seed;
      }
      EXPECT_GE(least, std::min(source.enough(), 256.0) / 2) << seed;
    }
    ReadLimit fresh(256);
    const ModelSource narrow{.delay_s = 0.03, .fetches_per_second = 50.0 + static_cast<double>(seed)};
    EXPECT_LE(narrow.serve(fresh, RandomKey(seed)).second, 80) << seed;
  }
}

TEST(ReadLimit, GrowsOnlyWhenItIsReachedAndNeverPastItsBound) {
  ReadLimit limit(50);
  const int first = limit.value();
  for (int i = 0; i < 1000; ++i) limit.note_time(std::chrono::milliseconds(30));
  EXPECT_EQ(limit.value(), first);
  EXPECT_EQ((ModelSource{0.03, 1e6}.serve(limit, RandomKey(1))), std::pair(50, 50));
  EXPECT_EQ(ReadLimit(1).value(), 1);
}

}  // namespace
}  // namespace shardwave::test
