#include <gmock/gmock.h>

#include "shardwave/dataio/channel_statistics.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/row_list.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Lists = std::vector<std::vector<std::uint64_t>>;

class RowList : public testing::Test {
 protected:
  Dataset folder_of(const std::string& name, int rows) const {
    save_noise_folder(folder_ / name, rows, {.frames = 8, .sample_rate_hz = 8000, .channels = 1}, 0);
    return Dataset(folder_ / name);
  }
  Lists read(const std::string& text, const std::vector<Dataset>& datasets) const {
    write_file(folder_ / "list", text);
    return read_row_list(folder_ / "list", datasets);
  }

  TempFolder folder_;
};

TEST_F(RowList, TakesNumbersAndEntriesWithAnyLineEnd) {
  const Dataset dataset = folder_of("a", 9);
  const std::string text =
      "\xEF\xBB\xBF# Noisy\r\n 7 \r\n\r\n" + to_text(row_list_entry(dataset, 2)) + "\r7\n{\"row\": 0.0}";
  EXPECT_EQ(read(text, {dataset}), (Lists{{0, 2, 7}}));
  EXPECT_EQ(read("", {dataset}), Lists(1));
}

TEST_F(RowList, GivesEachSourceOfAMixtureItsOwn) {
  const std::vector datasets{folder_of("a", 3), folder_of("b", 5)};
  EXPECT_EQ(read(to_text(row_list_entry(datasets[1], 4)) + "\n{\"source\": 0, \"row\": 1}", datasets),
            (Lists{{1}, {4}}));
  EXPECT_THAT(message_of<DataError>([&] { read("1", datasets); }), HasSubstr("which source"));
}

TEST_F(RowList, NamesTheLineThatIsWrong) {
  const Dataset dataset = folder_of("a", 3);
  for (const auto& [line, finding] : std::vector<std::pair<std::string, std::string>>{
           {"3", "names row 3"},
           {"-1", "'-1' names no row"},
           {"1.5", "'1.5' names no row"},
           {"1, 2", "'1, 2' names no row"},
           {R"({"row": 1, "split": "trian"})", "names the split \"trian\""},
           {R"({"row": 1, "version": 2})", "is of a version"},
           {to_text(row_list_entry(folder_of("b", 2), 1)), "was written for other data"}}) {
    EXPECT_THAT(message_of<DataError>([&, text = "0\r\n\r\n" + line] { read(text, {dataset}); }),
                HasSubstr("list:3: " + finding));
  }
}

TEST(ChannelStatistics, ComeBackExactlyOrAreRefused) {
  const TempFolder folder;
  const auto file = folder / "stats.json";
  write_channel_statistics(file, "train",
                           {{"vae", {.frames = 7, .mean = {0.1, -1e-300}, .deviation = {1.0 / 3, 0}}}});
  const ChannelStatistics read = read_channel_statistics(file, "vae", 2);
  EXPECT_EQ(read.frames, 7U);
  EXPECT_THAT(read.mean, ElementsAre(0.1, -1e-300));
  EXPECT_THAT(read.deviation, ElementsAre(1.0 / 3, 0));

  const auto refusal = [&](const char* column, std::size_t channels) {
    return message_of<DataError>([&] { read_channel_statistics(file, column, channels); });
  };
  EXPECT_THAT(refusal("vae", 3), HasSubstr("has 2 channels, not 3"));
  EXPECT_THAT(refusal("vea", 2), HasSubstr("did you mean 'vae'"));
  write_file(file,
             R"({"format": "shardwave-statistics", "version": 1, "columns": {"vae": {"mean": [null]}}})");
  EXPECT_THAT(refusal("vae", 1), HasSubstr("no list of numbers"));
  write_file(file, R"({"format": "shardwave-statistics", "version": 2})");
  EXPECT_THAT(refusal("vae", 1), HasSubstr("upgrade"));
}

}  // namespace
}  // namespace shardwave::test
