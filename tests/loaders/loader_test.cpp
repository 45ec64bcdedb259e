#include "shardwave/loaders/loader.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "shardwave/sharder/stage/stage.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

constexpr int kRows = 23;
constexpr int kRateHz = 8000;
constexpr std::int64_t kCropFrames = 400;

struct Crop {
  std::int64_t row = 0;
  double start_s = 0;
  std::int64_t length = 0;
  std::vector<float> samples;
  bool operator==(const Crop&) const = default;
};

std::vector<Crop> crops_in(const Batch& batch) {
  const auto size = static_cast<std::size_t>(batch.size);
  const std::span<float> audio = batch["audio"].values<float>();
  std::vector<Crop> crops;
  for (std::size_t place = 0; place < size; ++place) {
    const std::span<float> samples = audio.subspan(place * audio.size() / size, audio.size() / size);
    crops.push_back({.row = batch["row"].values<std::int64_t>()[place],
                     .start_s = batch["start_s"].values<double>()[place],
                     .length = batch["audio_length"].values<std::int64_t>()[place],
                     .samples = {samples.begin(), samples.end()}});
  }
  return crops;
}

std::vector<Crop> take(Loader& loader, int steps) {
  std::vector<Crop> crops;
  for (int step = 0; step < steps; ++step) {
    std::ranges::move(crops_in(loader.next_endless()), std::back_inserter(crops));
  }
  return crops;
}

class LoaderTest : public testing::Test {
 protected:
  /// The global batches of the first steps, put together from the shares of all ranks.
  std::vector<Crop> gather(LoaderOptions chosen, int world_size, int steps) const {
    std::vector<Loader> ranks;
    chosen.world_size = world_size;
    for (int rank = 0; rank < world_size; ++rank) {
      chosen.rank = rank;
      ranks.emplace_back(source, chosen);
    }
    std::vector<Crop> crops;
    for (int step = 0; step < steps; ++step) {
      for (Loader& rank : ranks) std::ranges::move(take(rank, 1), std::back_inserter(crops));
    }
    return crops;
  }

  std::string refusal_of(const LoaderOptions& chosen) const {
    return message_of<UsageError>([&] { const Loader loader(source, chosen); });
  }

  TempFolder temp;
  std::string source = temp / "clips";
  /// The first rows are shorter than a crop.
  std::vector<Clip> clips = save_noise_folder(source, kRows, {100, kRateHz, 2}, 100);
  LoaderOptions options{.global_batch_size = 5, .seed = 7, .seconds = double{kCropFrames} / kRateHz};
};

TEST_F(LoaderTest, ACropIsThatSliceOfItsRowPaddedWithZeros) {
  Loader loader(source, options);
  int padded = 0;
  int late = 0;
  for (const Crop& crop : take(loader, 12)) {
    const Clip& clip = clips.at(static_cast<std::size_t>(crop.row));
    EXPECT_EQ(crop.samples, clip.slice(std::llround(crop.start_s * kRateHz), kCropFrames).samples);
    EXPECT_EQ(crop.length, std::min(kCropFrames, clip.format.frames));
    padded += crop.length < kCropFrames ? 1 : 0;
    late += crop.start_s > 0 ? 1 : 0;
  }
  EXPECT_GT(padded, 0);
  EXPECT_GT(late, 30);
}

TEST_F(LoaderTest, AConvertedCropIsThatSliceOfTheWholeConvertedRow) {
  options.sample_rate = 12'000;
  options.channels = 1;
  Loader loader(source, options);
  for (const Crop& crop : take(loader, 4)) {
    const Clip whole =
        read_all(*converted(decoder_of(clips.at(static_cast<std::size_t>(crop.row))), {12'000, 1}));
    EXPECT_EQ(crop.samples, whole.slice(std::llround(crop.start_s * 12'000), 600).samples);
  }
}

TEST_F(LoaderTest, GlobalBatchesDependOnNeitherRanksNorThreadsNorTheCache) {
  const std::vector<Crop> alone = gather(options, 1, 10);
  for (const int world_size : {2, 3, 5}) {
    SCOPED_TRACE(world_size);
    options.threads = world_size - 1;
    options.prefetch_batches = 6 - world_size;
    options.cache_dir = "";
    EXPECT_EQ(gather(options, world_size, 10), alone);
    options.cache_dir = temp / "cache";
    EXPECT_EQ(gather(options, world_size, 10), alone);
  }
  options.seed = 8;
  EXPECT_NE(gather(options, 1, 10), alone);
}

TEST_F(LoaderTest, PreparedShardsGiveTheBatchesOfTheirSource) {
  const std::vector<Crop> in_place = gather(options, 1, 10);
  prepare(source, temp / "packed", {.shard_bytes = 10'000});
  source = temp / "packed";
  EXPECT_EQ(gather(options, 2, 10), in_place);
}

TEST_F(LoaderTest, EachEpochEndsOnceAndRepeatsNoRow) {
  Loader loader(source, options);
  for (int epoch = 0; epoch < 3; ++epoch) {
    std::set<std::int64_t> rows;
    while (const std::optional<Batch> batch = loader.next()) {
      EXPECT_EQ(batch->epoch, epoch);
      for (const Crop& crop : crops_in(*batch)) EXPECT_TRUE(rows.insert(crop.row).second);
    }
    EXPECT_EQ(rows.size(), 20U);
  }
}

TEST_F(LoaderTest, ABatchThatIsKeptStaysAsItWas) {
  Loader loader(source, options);
  const Batch kept = loader.next_endless();
  const std::vector<Crop> before = crops_in(kept);
  take(loader, 30);
  EXPECT_EQ(crops_in(kept), before);
}

TEST_F(LoaderTest, AStateSavedAfterAnyCallResumesWithTheNextResult) {
  const auto next_of = [](Loader& loader) {
    const std::optional<Batch> batch = loader.next();
    return batch ? crops_in(*batch) : std::vector<Crop>();
  };
  Loader never_stopped(source, options);
  for (int call = 0; call < 12; ++call) {
    Loader resumed(source, options);
    resumed.load_state_dict(parse_json(to_text(never_stopped.state_dict()), "state"));
    EXPECT_EQ(next_of(resumed), next_of(never_stopped)) << call;
  }
}

TEST_F(LoaderTest, AStateServesAnotherWorldSizeAndAnotherMountPoint) {
  Loader first(source, options);
  take(first, 6);
  const Json state = first.state_dict();
  const std::vector<Crop> expected = take(first, 1);

  std::filesystem::copy(source, temp / "moved");
  std::vector<Crop> gathered;
  options.world_size = 2;
  for (const int rank : {0, 1}) {
    options.rank = rank;
    Loader resumed(temp / "moved", options);
    resumed.load_state_dict(state);
    std::ranges::move(take(resumed, 1), std::back_inserter(gathered));
  }
  EXPECT_EQ(gathered, expected);
}

TEST_F(LoaderTest, SeekGoesWhereIteratingWould) {
  Loader walked(source, options);
  take(walked, 9);
  Loader sought(source, options);
  take(sought, 2);
  sought.seek(9);
  EXPECT_EQ(take(sought, 3), take(walked, 3));
  sought.seek(1'000'000'000'000);
  EXPECT_EQ(sought.next_endless().epoch, 250'000'000'000);
}

TEST_F(LoaderTest, AStateOfOtherSettingsDataOrVersionIsRefusedWithWhatDiffers) {
  Json state = Loader(source, options).state_dict();
  LoaderOptions larger = options;
  larger.global_batch_size = 6;
  EXPECT_THAT(message_of<UsageError>([&] { Loader(source, larger).load_state_dict(state); }),
              HasSubstr("pass global_batch_size=5"));

  save_wav(temp / "clips/more.wav", noise({500, kRateHz, 2}, 99));
  EXPECT_THAT(message_of<UsageError>([&] { Loader(source, options).load_state_dict(state); }),
              HasSubstr("other data (23 rows then, 24 now)"));

  state["version"] = 5;
  EXPECT_THAT(message_of<DataError>([&] { Loader(source, options).load_state_dict(state); }),
              HasSubstr("upgrade shardwave"));
}

TEST_F(LoaderTest, AFaultComesWithItsOwnBatchAndTheBatchCanBeTriedAgain) {
  prepare(source, temp / "packed", {.shard_bytes = 1});
  source = temp / "packed";
  const std::vector<Crop> expected = gather(options, 1, 3);
  const std::int64_t row = expected.back().row;
  const std::string number = std::to_string(100'000 + row).substr(1);
  const auto shard = temp / ("packed/train-" + number + ".audio.shard");
  flip_byte(shard, 10);

  options.cache_dir = temp / "cache";
  Loader loader(source, options);
  std::vector<Crop> crops = take(loader, 2);
  EXPECT_THAT(message_of<DataError>([&] { loader.next(); }),
              HasSubstr(shard.string() + " (row " + std::to_string(row) + ")"));
  EXPECT_EQ(loader.step(), 2);

  flip_byte(shard, 10);
  std::ranges::move(take(loader, 1), std::back_inserter(crops));
  EXPECT_EQ(crops, expected);
}

TEST_F(LoaderTest, SeveralCropsOfEachRowComeInEachEpoch) {
  options.crops_per_row = 3;
  std::map<std::int64_t, int> crops_of_row;
  const std::vector<Crop> epoch = gather(options, 1, 12);
  for (const Crop& crop : epoch) ++crops_of_row[crop.row];
  EXPECT_EQ(crops_of_row.size(), 20U);
  EXPECT_THAT(crops_of_row, testing::Each(testing::Pair(testing::_, 3)));
  EXPECT_EQ(gather(options, 3, 12), epoch);
}

TEST_F(LoaderTest, StagedSharesAreDividedAmongTheirNodesRanksWithEqualSteps) {
  options.global_batch_size = 6;
  options.world_size = 4;
  std::set<std::int64_t> rows;
  std::set<std::string> states;
  for (int rank = 0; rank < 4; ++rank) {
    const auto folder = temp / ("node" + std::to_string(rank / 2));
    const StageResult staged = stage(source, folder, {.node = Share{rank / 2, 2}});
    options.rank = rank;
    Loader loader(folder, options);
    // The shares have 12 and 11 rows, which alone would give 4 steps and 3.
    EXPECT_EQ(loader.steps_per_epoch(), 3);
    while (const std::optional<Batch> batch = loader.next()) {
      EXPECT_EQ(batch->first_slot, rank * 6 / 4);
      for (const Crop& crop : crops_in(*batch)) {
        EXPECT_TRUE(
            rows.insert(crop.row + static_cast<std::int64_t>(staged.splits[0].first_row.value_or(0))).second);
      }
    }
    states.insert(to_text(loader.state_dict()));
  }
  EXPECT_EQ(rows.size(), 18U);
  EXPECT_EQ(states.size(), 1U);
  source = temp / "node0";
  EXPECT_THAT(refusal_of(options), HasSubstr("rank 3 of 4 belongs to node 1"));
}

TEST_F(LoaderTest, OptionsThatMakeNoSenseAreRefusedByName) {
  EXPECT_THAT(refusal_of({}), HasSubstr("no batch size"));
  EXPECT_THAT(refusal_of({.batch_size = 1, .global_batch_size = 1}), HasSubstr("both batch_size and"));
  EXPECT_THAT(refusal_of({.batch_size = 0}), HasSubstr("batch_size cannot be 0"));
  EXPECT_THAT(refusal_of({.batch_size = 1, .seconds = NAN}), HasSubstr("seconds cannot be nan"));
  EXPECT_THAT(refusal_of({.batch_size = 1, .seconds = 0}), HasSubstr("holds no audio"));
  EXPECT_THAT(refusal_of({.batch_size = 1, .seconds = 1e12}), HasSubstr("would pass the limit"));
  EXPECT_THAT(refusal_of({.batch_size = 1, .rank = 2, .world_size = 2}), HasSubstr("rank cannot be 2"));
  EXPECT_THAT(refusal_of({.global_batch_size = 2, .rank = 0, .world_size = 3}),
              HasSubstr("3 ranks without a row"));
  EXPECT_THAT(refusal_of({.columns = {"audio", "audio"}, .batch_size = 1, .seconds = 1}),
              HasSubstr("two arrays"));
  save_wav(temp / "clips/other.wav", noise({500, 16'000, 2}, 99));
  EXPECT_THAT(refusal_of({.batch_size = 1}), HasSubstr("from 8000 to 16000; set sample_rate"));
}

}  // namespace
}  // namespace shardwave::test
