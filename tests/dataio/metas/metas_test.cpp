#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/table/fields.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

/// A file in the making, and the rows and lines that it should give.
struct Written {
  std::string text;
  std::vector<Json> rows;
  std::vector<std::uint64_t> lines;
  std::uint64_t line = 1;

  void append(const std::string& more) {
    text += more;
    line += static_cast<std::uint64_t>(std::ranges::count(more, '\n'));
  }
};

std::string awkward_text(std::mt19937& random, std::size_t pieces) {
  constexpr auto kPieces = std::to_array<const char*>(
      {"a", "word ", "\"", "\\", ",", ";", "\t", "\n", "\r\n", "{", "}", "[", "]", "é", "🎵", "NaN", "0"});
  std::string text = "x";
  for (std::size_t i = 0; i < pieces; ++i) text += kPieces.at(random() % kPieces.size());
  return text;
}

std::string quoted(const std::string& cell) {
  std::string result = "\"";
  for (const char c : cell) result.append(c == '"' ? 2 : 1, c);
  return result + '"';
}

/// Several of the indexer's chunks long, with one row that is longer than a chunk.
Written write_rows(const std::string& format, unsigned count, unsigned seed) {
  std::mt19937 random(seed);
  Written file;
  file.append(format == "csv" ? "id,text\n" : (format == "json" ? "[" : ""));
  for (unsigned i = 0; i < count; ++i) {
    const std::string text = awkward_text(random, i == 5000 ? 400'000 : random() % 100);
    const Json& row = file.rows.emplace_back(Json{{"id", std::to_string(i)}, {"text", text}});
    file.lines.push_back(file.line);
    file.append(format == "csv" ? std::to_string(i) + "," + quoted(text)
                                : row.dump(format == "json" ? 1 : -1));
    if (format == "json") file.append(i + 1 < count ? "," : "]");
    file.append(random() % 8 == 0 ? "\r\n\n" : "\n");
  }
  return file;
}

class MetasFormat : public testing::TestWithParam<std::string> {};

TEST_P(MetasFormat, EveryRowComesBackWithItsLine) {
  const TempFolder folder;
  const Written file = write_rows(GetParam(), 10'000, 1);
  write_file(folder / "rows", file.text);
  const auto metas = open_metas(folder / "rows", {});
  ASSERT_EQ(metas->dialect().format, GetParam());
  ASSERT_EQ(metas->rows(), file.rows.size());
  const std::vector<std::string> names{"text", "absent"};
  for (std::uint64_t row = 0; row < metas->rows(); ++row) {
    ASSERT_EQ(metas->row(row), file.rows[row]) << row;
    ASSERT_EQ(metas->pick(row, names), Json::array({file.rows[row]["text"], nullptr})) << row;
    ASSERT_EQ(metas->place(row).line, file.lines[row]) << row;
  }
}

TEST_P(MetasFormat, ADamagedFileIsRefusedOrAllOfItsRowsCanBeRead) {
  const TempFolder folder;
  int refused = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(~seed);
    std::string text = write_rows(GetParam(), 4, seed).text;
    const std::string_view damage = "\"\\,\n{}\xFF";
    text[random() % text.size()] = damage[random() % damage.size()];
    const std::string path = folder / std::to_string(seed);
    write_file(path, text);
    std::shared_ptr<const Metas> metas;
    try {
      metas = open_metas(path, {});
    } catch (const DataError& error) {
      EXPECT_EQ(error.place().file, path);
      ++refused;
      continue;
    }
    for (std::uint64_t row = 0; row < metas->rows(); ++row) EXPECT_TRUE(metas->row(row).is_object());
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(All, MetasFormat, testing::Values("jsonl", "json", "csv"));

TEST(Metas, IdentityFollowsTheRowsAndNotThePlace) {
  const TempFolder folder;
  const auto identity_of = [&](const std::string& name, std::string_view text) {
    write_file(folder / name, text);
    return open_metas(folder / name, {})->identity();
  };
  const std::uint64_t identity = identity_of("a.jsonl", "{\"a\":1}\n{\"a\":2}\n");
  EXPECT_EQ(identity_of("moved/b.jsonl", "{\"a\":1}\r\n\r\n{\"a\":2}"), identity);
  EXPECT_NE(identity_of("c.jsonl", "{\"a\":2}\n{\"a\":1}\n"), identity);
}

TEST(Metas, AFileThatShrinksInUseIsAnIoError) {
  const TempFolder folder;
  write_file(folder / "m.jsonl", "{\"a\":1}\n{\"a\":2}\n");
  const auto metas = open_metas(folder / "m.jsonl", {});
  std::filesystem::resize_file(folder / "m.jsonl", 8);
  EXPECT_THAT(message_of<IoError>([&] { return metas->row(1); }), testing::HasSubstr("m.jsonl (row 1)"));
}

TEST(Fields, NumbersAsPeopleWriteThem) {
  for (const char* text : {"1234.5", "1234,5", "1.234,5", "1,234.5", " +1234,50 "}) {
    EXPECT_EQ(parse_local_number(text), 1234.5) << text;
  }
  for (const char* text : {"1,2,3", "12.34,5", "1,5 s", ","}) EXPECT_FALSE(parse_local_number(text)) << text;
}

}  // namespace
}  // namespace shardwave::test
