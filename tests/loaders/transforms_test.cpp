#include <numeric>
#include <set>

#include "loaders/delivered.h"
#include "loaders/mixing.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/loaders/chain/augmentations.h"
#include "support/watched_storage.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

/// Runs a function on each example, and draws nothing.
class Fixed : public Transform {
 public:
  explicit Fixed(std::function<void(const Example&)> work) : work_(std::move(work)) {}
  void apply(Example& example, std::span<const Planar> /*partners*/, RandomKey /*key*/) const override {
    work_(example);
  }
  bool is_random() const override { return false; }
  Json json() const override { return "fixed"; }
  bool needs_audio() const override { return false; }

 private:
  std::function<void(const Example&)> work_;
};

class TransformsTest : public testing::Test {
 protected:
  /// What Mix should give for a planned crop, from the samples that the files were written from.
  std::vector<float> mixed(const PlannedCrop& crop, std::int64_t frames) const {
    const auto clip_of = [&](const PlannedCrop& part) -> const Clip& {
      return (part.source == 0 ? speech : noises).clips.at(part.row.value());
    };
    const auto samples_of = [&](const PlannedCrop& part) {
      return clip_of(part).slice(std::llround(part.start_s * Corpus::kRateHz), frames).samples;
    };
    std::vector<float> sum = samples_of(crop);
    for (const PlannedCrop& partner : crop.partners) {
      const std::vector<float> other = samples_of(partner);
      for (std::int64_t i = 0; i < std::ssize(sum); ++i) {
        if (i % frames < clip_of(crop).format.frames) sum[i] += 0.5F * other[i];
      }
    }
    return sum;
  }

  std::vector<LoaderSource> with_noises() const { return {{speech.open(), 1}, {noises.open(), 0}}; }

  TempFolder temp;
  Corpus speech{temp / "speech", 60};
  Corpus noises{temp / "noises", 12, 1};
  LoaderOptions options{.global_batch_size = 6, .seconds = 0.05, .transforms = {std::make_shared<Mix>()}};
};

TEST_F(TransformsTest, PartnersAreThoseOfThePlanForCropsWholeRowsAndBuckets) {
  for (LoaderOptions chosen :
       {options, LoaderOptions{.global_batch_size = 6}, LoaderOptions{.global_batch_seconds = 1}}) {
    chosen.transforms = {std::make_shared<Mix>(0.5), std::make_shared<Mix>(0.5, 1)};
    Loader loader(with_noises(), chosen);
    std::set<std::vector<std::int64_t>> partners_sources;
    for (std::int64_t step = 0; step < 20; ++step) {
      const Slots slots = take_slots(loader, 1);
      const std::vector<PlannedCrop> plan = loader.plan(step);
      for (std::size_t i = 0; i < slots.size(); ++i) {
        ASSERT_EQ(slots[i].audio(), mixed(plan.at(i), std::ssize(slots[i].audio()) / 2)) << slots[i];
        std::vector<std::int64_t> sources;
        std::ranges::transform(plan[i].partners, std::back_inserter(sources), &PlannedCrop::source);
        partners_sources.insert(sources);
      }
    }
    // The two draw apart, though both ask their key the same.
    EXPECT_EQ(partners_sources, (std::set<std::vector<std::int64_t>>{{}, {0}, {1}, {0, 1}}));
  }
}

TEST_F(TransformsTest, BatchesAreTheSameOnAnyWorldSizeAndAfterAResume) {
  speech.poison(7);
  noises.poison(2);
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    options = {.seed = seed,
               .on_bad_row = OnBadRow::kSubstitute,
               .transforms = {std::make_shared<Mix>(0.7), std::make_shared<Mix>(0.5, 1)}};
    if (seed % 3 == 0) {
      options.global_batch_seconds = 2.5;
      options.batch_multiple = 5;
    } else {
      options.global_batch_size = 5 + key.with("size").below(6);
    }
    if (seed % 3 == 1) options.seconds = 0.04;
    if (seed % 3 != 2 && seed % 2 == 0) options.speeds = {0.9, 1.1};
    if (seed % 2 == 1) options.gain_db = {-6, 6};
    const auto before = static_cast<std::int64_t>(1 + key.with("before").below(10));
    Job alone(with_noises(), options);
    Job first(with_noises(), options, 2);
    EXPECT_EQ(first.take(before), alone.take(before));
    options.cache_dir = temp / "cache";
    EXPECT_EQ(Job(with_noises(), options, 5).resume(first.state()).take(8), alone.take(8));
  }
}

TEST_F(TransformsTest, PartnersPassTheFiltersAndAreNeverExcludedRows) {
  options.where = {"lang=de"};
  Loader loader(speech.open(), options);
  loader.exclude_rows({3, 9});
  std::set<std::uint64_t> drawn;
  for (std::int64_t step = 0; step < 100; ++step) {
    for (const PlannedCrop& crop : loader.plan(step)) drawn.insert(crop.partners.at(0).row.value());
  }
  std::set<std::uint64_t> allowed{0, 6};
  for (std::uint64_t row = 12; row < 60; row += 3) allowed.insert(row);
  EXPECT_EQ(drawn, allowed);

  options = {.global_batch_size = 6, .transforms = {std::make_shared<Mix>(1, 1)}};
  Loader without_noises(with_noises(), options);
  without_noises.exclude_rows({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 1);
  EXPECT_THAT(message_of<UsageError>([&] { without_noises.next(); }),
              HasSubstr("could be a partner for slot 0 of step 0 are excluded"));
}

TEST_F(TransformsTest, PartnersAreFetchedAheadThroughTheCacheHoweverRare) {
  for (const double probability : {1.0, 0.002}) {
    const TempFolder cache;
    WatchedStorage origin;
    options = {.global_batch_size = 30,
               .seconds = 0.05,
               .cache_dir = cache.path(),
               .storage = &origin,
               .threads = 1,
               .prefetch_batches = 1};
    std::atomic<std::thread::id> decoding;
    std::atomic<int> late_reads = 0;
    origin.before_read = [&](std::uint64_t) { late_reads += std::this_thread::get_id() == decoding ? 1 : 0; };
    options.allocate = [&](std::size_t) {
      decoding = std::this_thread::get_id();
      return nullptr;
    };
    options.transforms = {std::make_shared<Mix>(probability, 1)};
    Loader loader(with_noises(), options);
    std::size_t partners = 0;
    for (std::int64_t step = 0; partners < 3 || step < 4; ++step) {
      loader.next_endless();
      for (const PlannedCrop& crop : loader.plan(step)) partners += crop.partners.size();
    }
    EXPECT_GT(origin.reads, 0);
    EXPECT_EQ(late_reads, 0) << probability;
  }
}

TEST_F(TransformsTest, TheCacheIsSizedForPartnersFromAnywhere) {
  save_noise_folder(temp / "long", 60, {100'000, 8000, 1}, 0);
  const Dataset rows(temp / "long");
  options.rank = 0;
  options.world_size = 6;
  const CacheSizes with = Loader(rows, options).cache_sizes();
  options.transforms.clear();
  const CacheSizes without = Loader(rows, options).cache_sizes();
  EXPECT_GT(with.least, without.least);
  EXPECT_GE(with.whole_share, rows.audio().stored_bytes());
  EXPECT_LT(without.whole_share, rows.audio().stored_bytes());
}

TEST_F(TransformsTest, ABadPartnerIsNamedOrReplacedAndItsSlotKeepsItsRow) {
  options.transforms = {std::make_shared<Mix>(1, 1)};
  const Slots sound = Job(with_noises(), options).take(10);
  noises.poison(5);
  EXPECT_THAT(message_of<DataError>([&] { Job(with_noises(), options).take(10); }),
              HasSubstr(noises.file(5).string() + " (row 5)"));

  options.on_bad_row = OnBadRow::kSubstitute;
  options.bad_row_log = temp / "bad.jsonl";
  Loader loader(with_noises(), options);
  for (std::int64_t step = 0; step < 10; ++step) {
    const Batch batch = loader.next_endless();
    Slots slots;
    add_slots(slots, batch);
    for (const PlannedCrop& crop : loader.plan(step)) {
      const Delivered& before = sound[(step * 6) + crop.slot];
      const bool was_bad = crop.partners.at(0).row == 5;
      EXPECT_EQ(slots[crop.slot].row(), before.row());
      EXPECT_EQ(slots[crop.slot] != before, was_bad);
      EXPECT_EQ(std::ranges::count(batch.bad_rows, crop.slot, &BadRow::slot), was_bad ? 1 : 0);
    }
  }
  const std::string log = read_file(options.bad_row_log);
  const Json entry = Json::parse(log.substr(0, log.find('\n')));
  EXPECT_EQ(entry["source"], 1);
  EXPECT_EQ(entry["row"], 5);
  EXPECT_TRUE(entry["substitute"].is_number());

  for (std::size_t row = 0; row < 12; ++row) noises.poison(row);
  EXPECT_THAT(message_of<DataError>([&] { Job(with_noises(), options).take(1); }), HasSubstr("are bad too"));
}

TEST_F(TransformsTest, AStateNoticesAChangedTransform) {
  const Json state = Job(speech.alone(), options).state();
  const auto refusal_of = [&](const Json& saved) {
    return message_of<UsageError>([&] { Job(speech.alone(), options).resume(saved); });
  };
  Json reordered = state;
  reordered["transforms"][0]["mix"] = {{"source", nullptr}, {"probability", 1}};
  EXPECT_NO_THROW(Job(speech.alone(), options).resume(reordered));
  options.transforms = {std::make_shared<Mix>(0.5)};
  EXPECT_THAT(refusal_of(state), HasSubstr("another mix, whose probability was 1.0 and is now 0.5"));
  options.transforms.clear();
  EXPECT_THAT(refusal_of(state), HasSubstr("the loader has no transforms"));
  const Json plain = Job(speech.alone(), options).state();
  EXPECT_FALSE(plain.contains("transforms"));
  options.transforms = {std::make_shared<Mix>()};
  EXPECT_THAT(refusal_of(plain), HasSubstr("was saved with no transforms"));
}

TEST_F(TransformsTest, ThoseOfAProgramComeAfterTheAugmentationsWhichMayBeAmongThem) {
  const auto peak_of = [](const Delivered& slot) {
    return std::abs(std::ranges::max(slot.audio(), {}, [](float sample) { return std::abs(sample); }));
  };
  options.peak_db = -40;
  for (const Delivered& slot : Job(speech.alone(), options).take(2)) EXPECT_GT(peak_of(slot), 0.1);
  options.transforms.push_back(augmentations_of({.peak_db = -20}).at(0));
  Job job(speech.alone(), options);
  for (const Delivered& slot : job.take(2)) EXPECT_NEAR(peak_of(slot), 0.1, 1e-6);
  EXPECT_EQ(job.state()["transforms"][1]["gain"]["peak_db"], -20);
}

TEST_F(TransformsTest, AnEvaluationLeavesOutTheRandomOnesUnlessAsked) {
  options.evaluate = true;
  const Slots left_out = Job(speech.alone(), options).take(3);
  options.augment_evaluation = true;
  const Slots kept = Job(speech.alone(), options).take(3);
  EXPECT_EQ(Job(speech.alone(), options, 4).take(3), kept);
  EXPECT_NE(kept, left_out);
  options.transforms.clear();
  EXPECT_EQ(Job(speech.alone(), options).take(3), left_out);
}

TEST_F(TransformsTest, TheBuiltInOnesAndViewsAreTheSameOnAnyWorldSizeAndAfterAResume) {
  speech.poison(7);
  noises.poison(2);
  const std::string folder = temp / "noises";
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    options = {.seed = seed, .on_bad_row = OnBadRow::kSubstitute};
    options.transforms = TransformList::from_json(Json::array(
        {"copy",
         {{"reverb", folder}},
         {{"noise", {{"source", folder}, {"count", {1, 3}}}}},
         {{"noise", {{"repeat", false}}}},
         {{"mel",
           {{"preset", seed % 2 == 0 ? "kaldi" : "nemo"}, {"sample_rate", Corpus::kRateHz}, {"bands", 12}}}},
         "spec_augment"}));
    if (seed % 3 == 0) {
      options.global_batch_seconds = 2.5;
      options.batch_multiple = 5;
    } else {
      options.global_batch_size = 7;
    }
    if (seed % 3 == 1) options.seconds = 0.06;
    if (seed >= 3) options.views = 2;
    Job alone(speech.alone(), options);
    Job first(speech.alone(), options, 2);
    EXPECT_EQ(first.take(3), alone.take(3));
    options.cache_dir = temp / "cache";
    EXPECT_EQ(Job(speech.alone(), options, 5).resume(first.state()).take(4), alone.take(4));
  }
}

TEST_F(TransformsTest, WhatCannotWorkIsRefused) {
  options.transforms = {nullptr};
  EXPECT_THAT(refusal(speech.alone(), options), HasSubstr("is null"));
  options.transforms = {std::make_shared<Mix>(1, 2)};
  EXPECT_THAT(message_of<UsageError>([&] { Job(with_noises(), options).take(1); }),
              HasSubstr("no source 2 among 2"));
  options.transforms = {
      std::make_shared<Fixed>([](const Example& example) { example.audio[0].samples.data[0] = NAN; })};
  EXPECT_THAT(message_of<DataError>([&] { Job(speech.alone(), options).take(1); }),
              HasSubstr("a value is NaN"));
}

TEST_F(TransformsTest, OneThatIsNotRandomChangesArraysOrRejectsARowInAnEvaluation) {
  std::vector<float> values(12);
  std::iota(values.begin(), values.end(), 0.0F);
  write_file(temp / "rows.npy",
             npy_header(DType::kFloat32, {6, 2}) + std::string(text_of(std::as_bytes(std::span(values)))));
  const std::vector<LoaderSource> arrays{{Dataset(temp / "rows.npy")}};
  const std::string column = arrays[0].dataset.column_names().at(0);
  options.seconds.reset();
  EXPECT_THAT(refusal(arrays, options), HasSubstr("none of the columns is audio"));

  options.evaluate = true;
  options.on_bad_row = OnBadRow::kSubstitute;
  options.dtypes[column] = DType::kFloat64;
  options.transforms = {std::make_shared<Fixed>([&](const Example& example) {
    const std::span<float> own = example.arrays.at(column).array.values<float>();
    if (own[0] == 4) throw DataError({}, "is not wanted", "");
    own[1] *= -1;
  })};
  std::vector<double> delivered;
  for (const Delivered& slot : Job(arrays, options, 2).take(1))
    std::ranges::copy(slot.values<double>(column), std::back_inserter(delivered));
  EXPECT_THAT(delivered, testing::ElementsAre(0, -1, 2, -3, 0, 0, 6, -7, 8, -9, 10, -11));
}

}  // namespace
}  // namespace shardwave::test
