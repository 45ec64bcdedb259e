#include <set>

#include "loaders/delivered.h"
#include "shardwave/sharder/stage/stage.h"

namespace shardwave::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Pair;

class SamplingTest : public testing::Test {
 protected:
  static std::map<std::int64_t, int> uses_in(const Slots& slots) {
    std::map<std::int64_t, int> uses;
    for (const Delivered& slot : slots) ++uses[(1000 * slot.source()) + slot.row()];
    return uses;
  }

  TempFolder temp;
  Corpus big{temp / "big", 131};
  Corpus small{temp / "small", 17, 1};
  LoaderOptions options{.global_batch_size = 7, .seconds = 0.05};
  LoaderOptions bucketed{.global_batch_seconds = 2.0, .batch_multiple = 5};
};

/// Turns on a random choice of all that affects the order and the samples.
LoaderOptions random_options(RandomKey key) {
  const auto chance = [&](const char* name, double share) { return key.with(name).uniform() < share; };
  LoaderOptions options{.columns = {"audio", "text"},
                        .seed = key.bits(),
                        .whole_columns = {"text"},
                        .number_fields = {"label"}};
  if (chance("buckets", 0.4)) {
    options.global_batch_seconds = 2.5;
    options.batch_multiple = 5;
  } else {
    options.global_batch_size = 5 + key.with("size").below(19);
    options.seconds = 0.04;
  }
  if (chance("filter", 0.4)) options.where = {"lang=en"};
  options.on_bad_row = OnBadRow::kSubstitute;
  options.evaluate = chance("evaluate", 0.2);
  if (options.evaluate) return options;
  options.by_duration = options.seconds && chance("duration", 0.3);
  options.replacement = chance("replacement", 0.2);
  options.crops_per_row = !options.replacement && chance("crops", 0.3) ? 2 : 1;
  if (chance("uniform", 0.2)) options.shuffle = Shuffle::kUniform;
  if (chance("speeds", 0.3)) options.speeds = {0.9, 1, 1.1};
  if (chance("gain", 0.5)) options.gain_db = {-6, 6};
  options.polarity_probability = options.channel_swap_probability = 0.5;
  return options;
}

TEST_F(SamplingTest, AnyMixOfFeaturesGivesTheSameBatchesOnAnyWorldSizeAndAfterAnyResume) {
  for (const std::size_t row : {1, 40, 41}) big.poison(row);
  write_file(small.file(4), "not audio");
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    options = random_options(key);
    std::vector<LoaderSource> sources = big.alone();
    if (seed % 2 == 1) sources.push_back({small.open(), options.evaluate ? 1 : 0.6});
    const auto before = static_cast<std::int64_t>(1 + key.with("before").below(25));
    const auto change = [&](Job& job) {
      for (Loader& rank : job.ranks) {
        rank.exclude_rows({2, 5, 70}, 0, 3);
        rank.skip_steps(9, 12);
        if (sources.size() > 1 && !options.evaluate) rank.set_weights({1, 2}, 15);
      }
    };
    Job alone(sources, options);
    change(alone);
    const Slots first = alone.take(before);
    const Slots rest = alone.take(12);

    options.threads = 2;
    if (seed % 3 == 0) options.cache_dir = temp / "cache";
    Job three(sources, options, 3);
    change(three);
    ASSERT_EQ(three.take(before), first);
    ASSERT_EQ(three.ranks[2].state_dict(), three.ranks[0].state_dict());
    ASSERT_EQ(Job(sources, options, 5).resume(three.state()).take(12), rest);
  }
}

TEST_F(SamplingTest, AMixtureHasItsRatioInEveryBatchThatItFits) {
  options.global_batch_size = 10;
  Job job({{big.open(), 0.7}, {small.open(), 0.3}}, options, 3);
  for (int step = 0; step < 20; ++step) {
    const Slots slots = job.take(1);
    EXPECT_EQ(std::ranges::count(slots, 1, &Delivered::source), 3);
    for (const Delivered& slot : slots) {
      const Clip& clip = (slot.source() == 0 ? big : small).clips.at(slot.row());
      EXPECT_EQ(slot.audio(), clip.slice(std::llround(slot.real("start_s") * Corpus::kRateHz), 200).samples);
    }
  }
}

TEST_F(SamplingTest, AMixtureKeepsItsRatioAcrossBuckets) {
  const Slots slots = Job({{big.open(), 1}, {small.open(), 3}}, bucketed).take(600);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(slots, 1, &Delivered::source)) /
                  static_cast<double>(slots.size()),
              0.75, 0.005);
  EXPECT_EQ(uses_in(slots).size(), 131 + 17);
}

TEST_F(SamplingTest, AMixtureWithBucketsRepeatsNoRowBeforeAllOfItsKindHaveCome) {
  using Kind = std::pair<std::int64_t, std::size_t>;
  std::map<Kind, Slots> by_source_and_bucket;
  const Slots slots = Job({{big.open(), 9}, {small.open(), 1}}, {.global_batch_seconds = 4}).take(60);
  for (const Delivered& slot : slots)
    by_source_and_bucket[{slot.source(), slot.audio().size()}].push_back(slot);
  EXPECT_EQ(uses_in(slots).size(), 131 + 17);
  for (const auto& [kind, own] : by_source_and_bucket) {
    const std::size_t rows = uses_in(own).size();
    std::set<std::pair<std::size_t, std::int64_t>> in_passes;
    for (const Delivered& slot : own)
      ASSERT_TRUE(in_passes.emplace(in_passes.size() / rows, slot.row()).second);
  }
}

TEST_F(SamplingTest, FiltersKeepExactlyTheRowsThatMeetThem) {
  write_file(temp / "list.txt", "4\n10\n");
  options.where = {"label<5"};
  options.min_seconds = 0.05;
  options.max_seconds = static_cast<double>(big.clips[1].format.frames + 300) / Corpus::kRateHz;
  options.exclude = temp / "list.txt";
  std::set<std::int64_t> expected;
  for (std::int64_t row = 0; row < 131; ++row) {
    const std::int64_t frames = big.clips[row].format.frames;
    if (row % 7 < 5 && row % 3 != 0 && frames >= 200 && frames <= big.clips[1].format.frames + 300 &&
        row != 4 && row != 10)
      expected.insert(row);
  }
  Job job({{big.open(), 1, {"lang=en"}}}, options, 2);
  EXPECT_EQ(job.ranks[0].steps_per_epoch(), expected.size() / 7);
  EXPECT_THAT(uses_in(job.take_epoch()), Each(Pair(testing::_, 1)));
  std::set<std::int64_t> seen;
  for (const Delivered& slot : job.take(200)) seen.insert(slot.row());
  EXPECT_EQ(seen, expected);
  options.where = {"label>9"};
  EXPECT_THAT(refusal<DataError>(big.alone(), options), HasSubstr("none of its 131 rows passes"));
}

TEST_F(SamplingTest, BucketsHoldWholeRowsWithinTheBudgetAndLittlePadding) {
  Job job(big.alone(), {.global_batch_seconds = 2.0});
  Slots epoch;
  double padded = 0;
  double filled = 0;
  while (const std::optional<Batch> batch = job.ranks[0].next()) {
    const std::int64_t frames = (*batch)["audio"].shape()[2];
    EXPECT_LE(batch->global_size * frames, 2 * Corpus::kRateHz);
    Slots slots;
    add_slots(slots, *batch);
    for (const Delivered& slot : slots) {
      const Clip& clip = big.clips.at(slot.row());
      EXPECT_EQ(slot.whole("audio_length"), clip.format.frames);
      EXPECT_EQ(slot.audio(), clip.slice(0, frames).samples);
      padded += static_cast<double>(frames);
      filled += static_cast<double>(clip.format.frames);
    }
    add_slots(epoch, *batch);
  }
  EXPECT_GT(filled, 0.9 * padded);
  EXPECT_GT(epoch.size(), 125);
  EXPECT_THAT(uses_in(epoch), Each(Pair(testing::_, 1)));
}

TEST_F(SamplingTest, SecondsCapTheRowsOfBuckets) {
  bucketed.seconds = 0.1;
  for (const Delivered& slot : Job(big.alone(), bucketed).take_epoch())
    EXPECT_EQ(slot.whole("audio_length"),
              std::min<std::int64_t>(400, big.clips.at(slot.row()).format.frames));
  EXPECT_THAT(refusal(big.alone(), {.global_batch_seconds = 0.2}),
              HasSubstr("cannot hold 1 of the longest rows"));
  EXPECT_THAT(refusal(big.alone(), {.rank = 0, .world_size = 4, .global_batch_seconds = 1}),
              HasSubstr("batch_multiple"));
}

TEST_F(SamplingTest, ABudgetForEachRankNamesWhatAnotherWorldSizeMustPass) {
  Job first(big.alone(), {.batch_seconds = 0.5}, 4);
  first.take(3);
  EXPECT_THAT(
      message_of<UsageError>([&] { Job(big.alone(), {.batch_seconds = 0.5}, 2).resume(first.state()); }),
      HasSubstr("pass global_batch_seconds=2.0, batch_multiple=4"));
  Job second(big.alone(), {.global_batch_seconds = 2.0, .batch_multiple = 4}, 3);
  second.resume(first.state());
  EXPECT_EQ(second.take(5), first.take(5));
}

TEST_F(SamplingTest, SamplingByDurationDrawsEachRowAsOftenAsItIsLong) {
  options.by_duration = true;
  Job job(small.alone(), options);
  const Slots slots = job.take(1500);
  double total = 0;
  for (const Clip& clip : small.clips) total += static_cast<double>(clip.format.frames);
  EXPECT_EQ(job.ranks[0].steps_per_epoch(), std::llround(total / 200) / 7);
  for (const auto& [row, uses] : uses_in(slots)) {
    const double expected =
        static_cast<double>(slots.size()) * static_cast<double>(small.clips.at(row).format.frames) / total;
    EXPECT_NEAR(uses, expected, 3 * std::sqrt(expected)) << row;
  }
  const auto longest =
      std::ranges::max_element(small.clips, {}, [](const Clip& clip) { return clip.format.frames; });
  std::vector<double> starts;
  for (const Delivered& slot : slots) {
    if (slot.row() == longest - small.clips.begin()) starts.push_back(slot.real("start_s"));
  }
  EXPECT_LT(std::ranges::min(starts), 0.002);
  EXPECT_DOUBLE_EQ(std::ranges::max(starts),
                   static_cast<double>(longest->format.frames - 200) / Corpus::kRateHz);
}

TEST_F(SamplingTest, AnEvaluationVisitsEachRowOnceWithTheSameCropWhateverTheBatch) {
  options.evaluate = bucketed.evaluate = true;
  std::map<std::int64_t, double> starts;
  for (const std::int64_t size : {7, 5, 200, 0}) {
    options.global_batch_size = size;
    Job job({{big.open()}, {small.open()}}, size == 0 ? bucketed : options, 3);
    for (int epoch = 0; epoch < 2; ++epoch) {
      Slots slots = job.take_epoch();
      std::erase_if(slots, [](const Delivered& slot) {
        const bool is_padding = slot.bytes.at("mask")[0] == 0;
        EXPECT_EQ(is_padding, slot.row() == -1);
        EXPECT_EQ(is_padding, std::ranges::max(slot.audio()) == 0);
        return is_padding;
      });
      EXPECT_THAT(uses_in(slots), testing::AllOf(testing::SizeIs(148), Each(Pair(testing::_, 1))));
      for (const Delivered& slot : size == 0 ? Slots() : slots)
        EXPECT_EQ(starts.emplace((1000 * slot.source()) + slot.row(), slot.real("start_s")).first->second,
                  slot.real("start_s"));
    }
  }
  EXPECT_GT(std::ranges::count_if(starts, [](const auto& start) { return start.second > 0; }), 100);
}

TEST_F(SamplingTest, AnEvaluationOfStagedSharesHasEqualStepsAndMissesNoRow) {
  options = {.global_batch_size = 8,
             .seconds = 0.05,
             .world_size = 2,
             .evaluate = true,
             .whole_columns = {"text"},
             .text_fields = {"text"}};
  std::multiset<std::string> texts;
  for (const int node : {0, 1}) {
    const auto folder = temp / ("node" + std::to_string(node));
    stage(small.folder / "rows.jsonl", folder, {.node = Share{node, 2}});
    options.rank = node;
    Loader loader(folder, options);
    EXPECT_EQ(loader.steps_per_epoch(), 3);
    for (const Delivered& slot : take_slots(loader, 3)) texts.insert(slot.bytes.at("text"));
    EXPECT_THAT(message_of<UsageError>([&] { loader.exclude_rows({1}); }), HasSubstr("staged share"));
  }
  EXPECT_EQ(texts.erase(""), 24 - 17);
  EXPECT_EQ(std::set(texts.begin(), texts.end()).size(), 17);
}

TEST_F(SamplingTest, EpochsEndWhereTheOptionsSay) {
  options.shuffle = Shuffle::kNone;
  options.epoch_steps = 3;
  Loader loader(big.alone(), options);
  for (std::int64_t step = 0; step < 3; ++step)
    EXPECT_EQ(loader.next().value_or(Batch{})["row"].values<std::int64_t>()[2], (7 * step) + 2);
  EXPECT_FALSE(loader.next());
  options.endless = true;
  Loader endless(big.alone(), options);
  for (std::int64_t step = 0; step < 8; ++step)
    EXPECT_EQ(endless.next().value_or(Batch{.epoch = -1}).epoch, step / 3);
}

TEST_F(SamplingTest, ThePlanIsWhatComes) {
  options.speeds = {0.9, 1.1};
  Job job({{big.open()}, {small.open()}}, options, 2);
  job.ranks[1].seek(1'000'000'007);
  const std::vector<PlannedCrop> plan = job.ranks[1].plan(1'000'000'007);
  EXPECT_EQ(job.ranks[1].timings().source_bytes, 0);
  const Slots slots = take_slots(job.ranks[1], 1);
  ASSERT_EQ(plan.size(), slots.size());
  for (std::size_t i = 0; i < plan.size(); ++i) {
    EXPECT_THAT(plan[i],
                testing::FieldsAre(3 + i, slots[i].source(), testing::Optional(slots[i].row()),
                                   slots[i].real("start_s"), testing::IsEmpty(), testing::IsEmpty()));
  }
}

// Saved states mean these very draws. If this fails, raise kOrderVersion and keep the old order for old
// states.
TEST_F(SamplingTest, EveryKindOfOrderIsFrozen) {
  big.poison(40);
  std::vector<std::string> digests;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    options = random_options(RandomKey(seed));
    std::vector<LoaderSource> sources = big.alone();
    if (seed % 2 == 1) sources.push_back({small.open(), options.evaluate ? 1 : 0.6});
    Job job(sources, options);
    job.ranks[0].exclude_rows({2, 5, 70});
    if (sources.size() > 1 && !options.evaluate) job.ranks[0].set_weights({1, 2}, 15);
    std::string draws;
    for (const Delivered& slot : job.take(40)) {
      // One sample, coarsely, stands for the speed, gain, polarity and channels.
      draws += fmt::format("{} {} {} {:.6f} {} {:.1f}\n", slot.epoch, slot.source(), slot.row(),
                           slot.real("start_s"), slot.whole("audio_length"),
                           options.speeds.empty() ? slot.audio()[9] : slot.real("speed"));
    }
    digests.push_back(to_hex(checksum(draws)).substr(0, 6));
  }
  EXPECT_THAT(digests, testing::ElementsAreArray(
                           {"313d25", "b556ae", "4cfeb8", "4234e2", "c46eb6", "040eb1", "59021a", "ce922d",
                            "a17c8a", "de4afd", "200935", "838917", "1e153a", "ec7023", "4cfeb8", "2dba1e",
                            "6ee154", "af0f3b", "ba44f5", "ce922d", "46e894", "0eb2a7", "d24b09", "c43ecc"}));
}

TEST_F(SamplingTest, OptionsThatContradictEachOtherAreRefusedByName) {
  const auto refusal_of = [&](const char* text) {
    Json chosen{{"batch_size", 2}, {"seconds", 0.05}};
    chosen.update(Json::parse(text));
    return message_of<UsageError>([&] { const Loader loader(big.alone(), loader_options_from(chosen)); });
  };
  for (const auto& [text, message] : std::map<const char*, const char*>{
           {R"({"batch_seconds": 3})", "both batch_size and batch_seconds"},
           {R"({"evaluate": true, "gain_db": [-3, 3]})", "both evaluate and gain_db"},
           {R"({"by_duration": true, "seconds": null})", "by_duration needs seconds"},
           {R"({"bad_row_log": "bad.jsonl"})", R"(bad_row_log needs on_bad_row="substitute")"},
           {R"({"gain_db": [3, -3]})", "gain_db cannot be [3,-3]"},
           {R"({"loudness_lufs": -23})", "under 0.4 s"},
           {R"({"channels": 1, "channel_swap_probability": 0.5})", "none to swap"},
           {R"({"dtypes": {"audio": "int16"}})", "cannot become int16"},
           {R"({"dtypes": {"adio": "float16"}})", "'audio'"},
           {R"({"number_fields": "lable"})", "'label'"},
           {R"({"secnods": 1})", "'seconds'"},
           {R"({"shuffle": "unifrom"})", "'uniform'"},
           {R"({"shuffle": true})", "one of 'lanes', 'uniform', 'none'"},
           {R"({"seed": -1})", "seed cannot be -1"},
           {R"({"threads": 1.5})", "give a whole number"}}) {
    EXPECT_THAT(refusal_of(text), HasSubstr(message));
  }
  EXPECT_THAT(refusal({{big.open(), 0}, {small.open(), 0}}, options), HasSubstr("weights cannot be 0, 0"));
}

TEST(LoaderOptionsJson, HoldsEveryValue) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Json all = to_json(random_options(RandomKey(seed)));
    EXPECT_EQ(to_json(loader_options_from(all)), all);
  }
  EXPECT_EQ(loader_options_from({{"cache_limit", "2GB"}}).cache_limit, 2'000'000'000);
}

}  // namespace
}  // namespace shardwave::test
