#include "shardwave/inspect/bench/bottleneck.h"

#include <gmock/gmock.h>

#include "support/clips.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

TEST(Bottleneck, FollowsTheLongestStageAndHowBusyTheThreadsWere) {
  const TempFolder temp;
  save_noise_folder(temp.path(), 1, {100, 8000, 1}, 0);
  const auto sentence = [&](double cpu_s, LoaderTimings timings, int rate_hz = 8000) {
    timings.threads = 2;
    return bottleneck_of(
        {.wall_s = 1, .cpu_s = cpu_s, .sample_rate_hz = rate_hz, .columns = {"audio"}, .timings = timings},
        Dataset(temp.path()), {});
  };
  EXPECT_THAT(sentence(0.2, {.fetch_s = 4, .decode_s = 0.1}),
              HasSubstr("wait for the storage: read through a --cache-dir"));
  EXPECT_THAT(sentence(2, {.read_s = 1.5, .decode_s = 0.5}), HasSubstr("Copying bytes"));
  EXPECT_THAT(sentence(0.5, {.decode_s = 2}), HasSubstr("little CPU time"));
  // Other work takes the CPUs, while all reads come from the page cache.
  EXPECT_THAT(sentence(0.5, {.fetch_s = 0.1, .read_s = 1.2, .decode_s = 0.7}), HasSubstr("little CPU time"));
  EXPECT_THAT(sentence(2, {.decode_s = 2}), HasSubstr("only more CPUs"));
  EXPECT_THAT(
      sentence(2, {.decode_s = 2}, 16'000),
      HasSubstr(
          "Resampling takes most of the time: do it once with `shardwave prepare --sample-rate 16000`"));
  EXPECT_THAT(sentence(2, {.decode_s = 0.5, .augment_s = 1.5}), HasSubstr("Augmenting"));
}

}  // namespace
}  // namespace shardwave::test
