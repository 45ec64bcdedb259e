#include <set>

#include "loaders/delivered.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

class ChangesTest : public testing::Test {
 protected:
  ChangesTest() {
    options.observer.warn = [this](std::string_view text) { warnings += text; };
  }

  std::vector<LoaderSource> mixture(double weight = 1) const {
    return {{first.open(), weight}, {second.open()}};
  }

  TempFolder temp;
  Corpus first{temp / "first", 61};
  Corpus second{temp / "second", 23, 1};
  LoaderOptions options{.global_batch_size = 6, .seconds = 0.05};
  std::string warnings;
};

TEST_F(ChangesTest, ExcludedRowsChangeOnlyTheirOwnSlotsFromTheirStepOn) {
  const Slots plain = Job(first.alone(), options).take(40);
  Job job(first.alone(), options);
  job.ranks[0].exclude_rows({3, 17, 60}, 0, 12);
  const Slots changed = job.take(40);
  const auto is_excluded = [](const Delivered& slot) {
    return slot.step >= 12 && std::set<std::int64_t>{3, 17, 60}.contains(slot.row());
  };
  EXPECT_GE(std::ranges::count_if(plain, is_excluded), 6);
  EXPECT_EQ(std::ranges::count_if(changed, is_excluded), 0);
  for (std::size_t i = 0; i < plain.size(); ++i) EXPECT_EQ(changed[i] != plain[i], is_excluded(plain[i]));
}

TEST_F(ChangesTest, TheLastRowThatIsNotExcludedTakesAllSlots) {
  Loader loader(first.alone(), options);
  std::vector<std::uint64_t> rows;
  while (rows.size() < 60) rows.push_back(rows.size());
  loader.exclude_rows(rows);
  for (const Delivered& slot : take_slots(loader, 12)) EXPECT_EQ(slot.row(), 60);
  loader.exclude_rows({60});
  EXPECT_THAT(message_of<UsageError>([&] { loader.next(); }), HasSubstr("of step 12 are excluded"));
}

TEST_F(ChangesTest, SkippedStepsAreLeftOutAndAnEpochStillEnds) {
  Slots expected = Job(first.alone(), options).take(13);
  std::erase_if(expected, [](const Delivered& slot) { return slot.step >= 8 && slot.step < 12; });
  Loader loader(first.alone(), options);
  loader.skip_steps(8, 12);
  Slots slots;
  while (const std::optional<Batch> batch = loader.next()) add_slots(slots, *batch);
  EXPECT_EQ(slots.size(), 8 * 6);
  add_slots(slots, loader.next_endless());
  EXPECT_EQ(slots, expected);
}

TEST_F(ChangesTest, AnEpochEndsWhenAllItsRemainingStepsAreSkipped) {
  Loader loader(first.alone(), options);
  take_slots(loader, 7);
  loader.skip_steps(7, 12);
  EXPECT_FALSE(loader.next());
  EXPECT_EQ(loader.next_endless().step, 12);
}

TEST_F(ChangesTest, WeightsMayBeSetInAnyOrder) {
  Loader loader(mixture(), options);
  loader.set_weights({1, 1}, 20);
  loader.set_weights({1, 0}, 10);
  EXPECT_EQ(std::ranges::count(loader.plan(15), 1, &PlannedCrop::source), 0);
  EXPECT_EQ(std::ranges::count(loader.plan(25), 1, &PlannedCrop::source), 3);
}

TEST_F(ChangesTest, AChangeCannotReachBackButMayBeMadeAgain) {
  const auto change = [](Loader& loader) {
    loader.set_weights({1, 2}, 2);
    loader.skip_steps(3, 4);
    loader.exclude_rows({5}, 1, 1);
  };
  Loader loader(mixture(), options);
  change(loader);
  take_slots(loader, 6);
  const Json state = loader.state_dict();
  change(loader);
  loader.exclude_rows({5}, 1);
  EXPECT_EQ(loader.state_dict(), state);
  EXPECT_THAT(message_of<UsageError>([&] { loader.set_weights({1, 3}, 2); }),
              HasSubstr("begin at step 2, as the next is 7"));
  EXPECT_THAT(message_of<UsageError>([&] { loader.exclude_rows({23}, 1); }),
              HasSubstr("no row 23 among its 23"));
  loader.load_state_dict(Loader(mixture(), options).state_dict());
  EXPECT_THAT(warnings, HasSubstr("replace those that were set before"));
}

TEST_F(ChangesTest, OtherWeightsAreRefusedUnlessTheyAreMeantAndAreThenRecorded) {
  Job job(mixture(), options);
  job.take(5);
  const Json state = job.state();
  EXPECT_THAT(message_of<UsageError>([&] { Job(mixture(2), options).resume(state); }),
              HasSubstr("weights of 1:1, not 2:1"));
  Job resumed(mixture(2), options, 2);
  resumed.resume(state, {.new_weights = true});
  job.ranks[0].set_weights({2, 1});
  const Slots slots = resumed.take(9);
  EXPECT_EQ(slots, job.take(9));
  EXPECT_EQ(std::ranges::count(slots, 1, &Delivered::source), 18);
  const Json later = resumed.state();
  EXPECT_EQ(Job(mixture(2), options).resume(later).take(3), job.take(3));
  for (Loader& rank : resumed.ranks) rank.set_weights({0, 1});
  const Json last = resumed.state();
  EXPECT_EQ(Job(mixture(2), options).resume(last, {.new_weights = true}).state(), last);
}

TEST_F(ChangesTest, ANewerVersionBeginsANewPassAndLeavesTheOtherSourcesAlone) {
  Job old(mixture(), options);
  old.ranks[0].exclude_rows({7});
  old.take(5);
  const Json state = old.state();
  first.grow(11);
  EXPECT_THAT(message_of<UsageError>([&] { Job(mixture(), options).resume(state); }),
              HasSubstr("61 rows then, 72 now"));

  Job job(mixture(), options, 3);
  const Slots slots = job.resume(state, {.new_data = true}).take(24);
  const Slots unchanged = old.take(24);
  std::multiset<std::int64_t> rows;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].source() == 0) rows.insert(slots[i].row());
    EXPECT_TRUE(slots[i].source() == 0 || slots[i].bytes == unchanged[i].bytes);
  }
  EXPECT_EQ(slots[0].epoch, 1);
  EXPECT_FALSE(rows.contains(7));
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 71);
  const Json later = job.state();
  EXPECT_EQ(Job(mixture(), options).resume(later).take(20), job.take(20));
  EXPECT_THAT(message_of<UsageError>([&] { job.ranks[0].seek(4); }),
              HasSubstr("step 4 was made from other data"));
  EXPECT_EQ(warnings, "");
}

TEST_F(ChangesTest, AMendedFileAndANewColumnMoveNoRow) {
  Job old(first.alone(), options);
  old.take(3);
  const Json state = old.state();
  const Slots expected = old.take(20);
  save_wav(first.file(9), first.clips[9]);
  EXPECT_THAT(message_of<UsageError>([&] { Job(first.alone(), options).resume(state); }),
              HasSubstr("'audio' has other files, sizes, rates or metas"));
  options.columns = {"audio", "text"};
  options.whole_columns = {"text"};
  Job job(first.alone(), options);
  Slots slots = job.resume(state, {.new_data = true}).take(20);
  for (Delivered& slot : slots) EXPECT_EQ(slot.bytes.erase("text"), 1);
  EXPECT_EQ(slots, expected);
  const Json later = job.state();
  EXPECT_EQ(later["changes"][1], Json({{"step", 3}, {"revised", 0}}));
  EXPECT_EQ(Job(first.alone(), options).resume(later).state(), later);
}

TEST_F(ChangesTest, ExclusionsEndWithAWarningWhenRowsGetOtherNumbers) {
  options = {.observer = options.observer, .global_batch_seconds = 1};
  Job old(first.alone(), options);
  old.ranks[0].exclude_rows({7});
  old.take(2);
  write_file(first.folder / "rows.jsonl", first.lines.substr(first.lines.find('\n') + 1));
  const Slots slots = Job(first.alone(), options).resume(old.state(), {.new_data = true}).take(60);
  EXPECT_THAT(warnings, HasSubstr("other numbers now"));
  EXPECT_GT(std::ranges::count(slots, 7, &Delivered::row), 0);
}

TEST_F(ChangesTest, OtherFiltersAndAugmentationsAreNamed) {
  const Json state = Job(first.alone(), options).state();
  options.where = {"lang=de"};
  EXPECT_THAT(message_of<UsageError>([&] { Job(first.alone(), options).resume(state); }),
              HasSubstr("other filters (61 rows then, 21 now)"));
  options.gain_db = {0, 1};
  EXPECT_THAT(message_of<UsageError>([&] { Job(first.alone(), options).resume(state); }),
              HasSubstr("pass no gain_db"));
}

TEST_F(ChangesTest, AWrapperThatRunsAheadGetsTheStateOfWhatItConsumed) {
  Loader loader(first.alone(), options);
  loader.seek(4);
  loader.skip_steps(12, 14);
  std::vector<Json> states{loader.state_dict()};
  while (states.size() < 20) {
    if (loader.next()) states.push_back(loader.state_dict());
  }
  for (std::int64_t consumed = 0; consumed < 20; ++consumed)
    EXPECT_EQ(loader.state_dict(consumed), states[consumed]);
  EXPECT_THAT(message_of<UsageError>([&] { loader.state_dict(20); }), HasSubstr("19 were handed out"));
}

TEST_F(ChangesTest, ADamagedStateIsRefusedOrHarmless) {
  Loader loader(mixture(), {.global_batch_seconds = 1});
  loader.exclude_rows({1}, 1, 2);
  loader.skip_steps(5, 6);
  const Json state = loader.state_dict();
  const Json leaves = state.flatten();
  int refused = 0;
  for (const auto& [path, value] : leaves.items()) {
    for (const Json& wrong : {Json(), Json(-1), Json("x"), Json(UINT64_MAX), Json::array()}) {
      Json damaged = state;
      damaged[Json::json_pointer(path)] = wrong;
      try {
        loader.load_state_dict(damaged);
        EXPECT_FALSE(loader.plan(0).empty()) << path;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 4 * leaves.size());
}

TEST(LoaderState, OneOfVersionOneResumesWithTheBatchesOfItsRelease) {
  const TempFolder temp;
  save_noise_folder(temp / "clips", 23, {100, 8000, 2}, 100);
  Loader loader(temp / "clips", {.global_batch_size = 5, .seed = 7, .crops_per_row = 2, .seconds = 0.05});
  loader.load_state_dict(Json::parse(R"({"format":"shardwave-loader-state","version":1,"step":8,
    "at_epoch_end":true,"data":{"rows":23,"identity":"c75e78c119f82b6d"},"settings":{"global_batch_size":5,
    "seed":7,"crops_per_row":2,"columns":["audio"],"sample_rate":8000,"seconds":0.05,"channels":2,
    "resampler":"auto"},"order":{"version":1,"block_rows":1,"window_blocks":52}})"));
  EXPECT_FALSE(loader.next());
  const Batch batch = loader.next_endless();
  EXPECT_THAT(batch["row"].values<std::int64_t>(), testing::ElementsAre(14, 1, 5, 10, 7));
  EXPECT_THAT(batch["start_s"].values<double>(),
              testing::ElementsAre(818 / 8e3, 0, 97 / 8e3, 27 / 8e3, 97 / 8e3));
}

}  // namespace
}  // namespace shardwave::test
