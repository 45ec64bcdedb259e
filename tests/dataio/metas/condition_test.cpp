#include "shardwave/dataio/metas/condition.h"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

Condition condition_on(const std::string& text, const std::string& field = "x") {
  return {text, [&](const std::string& name) { return name == field; }, false};
}

TEST(Glob, AgreesWithFnmatch) {
  const std::vector<std::string> parts{"a",    "b",     "/",    "*",   "?",    "[ab]",
                                       "[!a]", "[a-c]", "[]a]", "[*]", "[a-]", "[^b]"};
  std::mt19937 draw(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string pattern;
    std::string text;
    for (auto count = draw() % 6; count > 0; --count) pattern += parts[draw() % parts.size()];
    for (auto count = draw() % 6; count > 0; --count) text += std::string_view("aabbc/*]-")[draw() % 9];
    ASSERT_EQ(Glob(pattern).matches(text), fnmatch(pattern.c_str(), text.c_str(), 0) == 0)
        << pattern << " " << text;
  }
}

TEST(Glob, CountsCharactersAndNotBytes) {
  EXPECT_TRUE(Glob("?[à-ü]").matches("語é"));
  EXPECT_FALSE(Glob("??").matches("é"));
}

TEST(Glob, NeitherBacktracksFarNorRecurses) {
  std::string stars;
  for (int i = 0; i < 100'000; ++i) stars += "*a";
  const std::string text(200'000, 'a');
  EXPECT_TRUE(Glob(stars).matches(text));
  EXPECT_FALSE(Glob(stars + "b").matches(text));
}

TEST(Condition, AComparisonOnAnOddNameStaysOne) {
  EXPECT_EQ(condition_on("time in s>3", "time in s").field(), "time in s");
  EXPECT_EQ(condition_on("a~=b", "a~").field(), "a~");
  EXPECT_TRUE(condition_on("x=a in b~*").is_met_by("a in b~*"));
  EXPECT_FALSE(condition_on("x=a,b").is_met_by("a"));
  EXPECT_FALSE(condition_on("x=a*").is_met_by("ab"));
  EXPECT_TRUE(condition_on("x~*=*").is_met_by("a=b"));
}

TEST(Condition, RefusesWhatIsMalformed) {
  for (const char* text : {"x in ()", "x~=a", "~a", "x", "x in"})
    EXPECT_THROW(condition_on(text), UsageError) << text;
}

}  // namespace
}  // namespace shardwave
