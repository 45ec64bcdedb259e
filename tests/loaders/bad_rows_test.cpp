#include <fstream>
#include <set>

#include "loaders/delivered.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "support/watched_storage.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

class BadRowsTest : public testing::Test {
 protected:
  std::vector<Json> logged() const {
    std::vector<Json> entries;
    std::ifstream log(options.bad_row_log);
    for (std::string line; std::getline(log, line);) entries.push_back(Json::parse(line));
    return entries;
  }

  std::string fault_in(const std::vector<LoaderSource>& sources, std::int64_t steps) const {
    return message_of<DataError>([&] { Job(sources, options).take(steps); });
  }

  TempFolder temp;
  Corpus corpus{temp / "clips", 60};
  LoaderOptions options{.global_batch_size = 6,
                        .seconds = 0.05,
                        .on_bad_row = OnBadRow::kSubstitute,
                        .bad_row_log = temp / "logs/bad.jsonl"};
};

TEST_F(BadRowsTest, EachKindChangesOnlyItsOwnSlotsAndIsListed) {
  const Slots sound = Job(corpus.alone(), options).take(20);
  corpus.poison(3);
  write_file(corpus.file(20), "not audio");
  std::filesystem::remove(corpus.file(21));
  corpus.lines.replace(corpus.lines.find(R"("text": "row 44")"), 0, R"("offset": 99, )");
  corpus.grow(0);
  const std::set<std::int64_t> bad{3, 20, 21, 44};

  const Slots slots = Job(corpus.alone(), options, 3).take(20);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    EXPECT_EQ(slots[i] != sound[i], bad.contains(sound[i].row()));
    EXPECT_FALSE(bad.contains(slots[i].row()));
  }
  std::set<std::int64_t> listed;
  for (const Json& entry : logged()) {
    listed.insert(entry["row"].get<std::int64_t>());
    EXPECT_EQ(entry["substitute"],
              slots.at((entry["step"].get<std::size_t>() * 6) + entry["slot"].get<std::size_t>()).row());
  }
  EXPECT_EQ(listed, bad);

  options = {.global_batch_size = 7, .seconds = 0.05, .exclude = options.bad_row_log};
  EXPECT_EQ(Job(corpus.alone(), options).take_epoch().size(), 56);
}

TEST_F(BadRowsTest, WithoutSubstitutionTheRowIsNamed) {
  options = {.global_batch_size = 6, .seconds = 0.05};
  corpus.poison(3);
  EXPECT_THAT(fault_in(corpus.alone(), 10), HasSubstr(corpus.file(3).string() + " (row 3)"));
  write_file(corpus.file(20), "not audio");
  EXPECT_THAT(refusal<DataError>(corpus.alone(), options), HasSubstr("(row 20)"));
}

TEST_F(BadRowsTest, TheBudgetCountsDifferentRowsOverRanksAndRestarts) {
  for (const std::size_t row : {3, 30, 50}) corpus.poison(row);
  options.bad_row_budget = 3;
  Job(corpus.alone(), options, 6).take(30);
  write_file(options.bad_row_log, read_file(options.bad_row_log) + R"({"version":1,"spl)");
  options.bad_row_budget = 2;
  EXPECT_THAT(fault_in(corpus.alone(), 10), HasSubstr("makes 3 bad rows with a bad_row_budget of 2"));
  EXPECT_GT(logged().size(), 9);
  std::filesystem::remove(options.bad_row_log);
  EXPECT_THAT(message_of<DataError>([&] { Job(corpus.alone(), options, 6).take(10); }),
              HasSubstr("makes 3 bad rows"));
}

TEST_F(BadRowsTest, AFileThatIsNoLogIsLeftAlone) {
  for (const char* text : {"notes", "notes\n"}) {
    write_file(options.bad_row_log, text);
    EXPECT_THAT(refusal(corpus.alone(), options), HasSubstr("is not a log of bad rows"));
    EXPECT_EQ(read_file(options.bad_row_log), text);
  }
}

TEST_F(BadRowsTest, ADatasetInWhichEverythingFailsStopsAtOnce) {
  options.bad_row_budget = 1'000'000;
  for (std::size_t row = 0; row < 60; ++row) corpus.poison(row);
  EXPECT_THAT(fault_in(corpus.alone(), 1), HasSubstr("all 31 rows that were tried in its place are bad too"));
  options.evaluate = true;
  EXPECT_THAT(fault_in(corpus.alone(), 6), HasSubstr("bad too"));
  for (std::size_t row = 0; row < 60; ++row)
    write_file(corpus.file(row), "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refusal<DataError>(corpus.alone(), options), HasSubstr("no other row can be read either"));
}

TEST_F(BadRowsTest, AFailedReadIsNoBadRow) {
  WatchedStorage origin;
  origin.before_read = [](std::uint64_t) { throw IoError({.file = "server"}, "is gone", ""); };
  options.storage = &origin;
  EXPECT_THAT(message_of<IoError>([&] { Job(corpus.alone(), options).take(1); }), HasSubstr("server (row "));
  EXPECT_THAT(logged(), testing::IsEmpty());
}

TEST_F(BadRowsTest, AnEvaluationMasksThemAndBucketsLeaveOutThoseWithoutADuration) {
  corpus.poison(3);
  write_file(corpus.file(20), "not audio");
  options = {.evaluate = true,
             .global_batch_seconds = 1,
             .on_bad_row = OnBadRow::kSubstitute,
             .bad_row_log = options.bad_row_log};
  std::multiset<std::int64_t> rows;
  for (const Delivered& slot : Job(corpus.alone(), options).take_epoch()) rows.insert(slot.row());
  rows.erase(-1);
  EXPECT_EQ(rows.size(), 58);
  EXPECT_EQ(rows.count(3) + rows.count(20), 0);
  ASSERT_EQ(logged().size(), 2);
  EXPECT_EQ(logged()[0]["row"], 20);
}

TEST_F(BadRowsTest, TheOnlyRowOfTheShortestBucketHasASubstituteToo) {
  corpus.clips[5] = noise({10, Corpus::kRateHz, 2}, 0);
  corpus.poison(5);
  options = {.global_batch_seconds = 1, .bucket_padding = 0, .on_bad_row = OnBadRow::kSubstitute};
  const Slots slots = Job(corpus.alone(), options).take_epoch();
  EXPECT_EQ(std::ranges::count(slots, 5, &Delivered::row), 0);
  EXPECT_EQ(
      std::ranges::count_if(slots, [](const Delivered& slot) { return slot.whole("audio_length") == 10; }),
      1);
}

TEST_F(BadRowsTest, AnUnreadableRowKeepsItsSlotUnderAFilterOnDurations) {
  options.min_seconds = 0.001;
  const Slots sound = Job(corpus.alone(), options).take(20);
  write_file(corpus.file(20), "not audio");
  const Slots slots = Job(corpus.alone(), options).take(20);
  for (std::size_t i = 0; i < slots.size(); ++i) EXPECT_EQ(slots[i] != sound[i], sound[i].row() == 20);
}

TEST_F(BadRowsTest, ADamagedShardGivesTheSameBatchesWithAndWithoutACache) {
  save_noise_folder(temp / "long", 6, {40'000, 8000, 1}, 0);
  prepare(temp / "long", temp / "packed", {});
  flip_byte(temp / "packed/train-00000.audio.shard", 20'000);
  const std::vector<LoaderSource> packed{{Dataset(temp / "packed")}};
  const Slots direct = Job(packed, options).take(30);
  EXPECT_THAT(logged(), testing::SizeIs(testing::AllOf(testing::Gt(0), testing::Lt(20))));
  options.cache_dir = temp / "cache";
  EXPECT_EQ(Job(packed, options).take(30), direct);
}

TEST_F(BadRowsTest, AnArrayWithNaNIsBadUnlessTheCheckIsOff) {
  std::vector<float> values(24, 1e6F);
  values[9] = NAN;
  write_file(temp / "rows.npy",
             npy_header(DType::kFloat32, {6, 4}) + std::string(text_of(std::as_bytes(std::span(values)))));
  const std::vector<LoaderSource> arrays{{Dataset(temp / "rows.npy")}};
  const std::string column = arrays[0].dataset.column_names().at(0);
  options = {.global_batch_size = 6, .shuffle = Shuffle::kNone};
  EXPECT_THAT(fault_in(arrays, 1), HasSubstr("rows.npy (row 2): in '" + column + "', a value is NaN"));
  options.dtypes[column] = DType::kFloat16;
  EXPECT_THAT(fault_in(arrays, 1),
              HasSubstr("(row 0): in '" + column + "', a value is too large for float16"));
  options = {.global_batch_size = 6, .shuffle = Shuffle::kNone, .check_finite = false};
  EXPECT_TRUE(std::isnan(Job(arrays, options).take(1)[2].values<float>(column)[1]));
}

}  // namespace
}  // namespace shardwave::test
