#include "shardwave/dataio/options/option.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/options/source_spec.h"
#include "support/errors.h"

namespace shardwave {
namespace {

using test::message_of;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Option, TypedNumbersAreExact) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const RandomKey key(seed);
    const std::uint64_t whole = key.with("whole").below(UINT64_MAX);
    const double real = (key.with("real").uniform() - 0.5) * 1e3;
    std::uint64_t one = 0;
    std::vector<double> many;
    Option(one, "one", "").set_text(std::to_string(whole));
    Option(many, "many", "").set_text(fmt::format("[{}, 1e2,1_000]", real));
    EXPECT_EQ(one, whole);
    EXPECT_THAT(many, ElementsAre(real, 100, 1000));
  }
}

TEST(Option, AValueThatItsMemberCannotHoldIsRefusedAndChangesNothing) {
  int number = 7;
  const Option row(number, "some_number", "");
  for (const char* text : {"2147483648", "-2147483649", "1.5", "nan", "inf", "", "seven", "1,2"})
    EXPECT_THAT(message_of<UsageError>([&] { row.set_text(text); }), HasSubstr("some_number cannot be"))
        << text;
  for (const Json& value : {Json(1.0), Json("1"), Json(true), Json::array({1}), Json(UINT64_MAX)})
    EXPECT_THROW(row.set(value), UsageError) << value;
  EXPECT_EQ(number, 7);
}

TEST(Option, AnErrorCarriesTheIdsThatItNames) {
  const UsageError error({}, option("time_unit", "ms") + " is wrong",
                         "pass " + option("old_reading", "true"));
  EXPECT_THAT(error.options(), ElementsAre("time_unit", "old_reading"));
  EXPECT_STREQ(error.what(), R"(time_unit="ms" is wrong; pass old_reading=True)");
  EXPECT_EQ(as_flag("files", "codes={id}.npy"), "--files 'codes={id}.npy'");
}

TEST(SourceSpec, GoesThroughJson) {
  const Json document{{"source", "rows.csv"},      {"weight", 0.5},
                      {"where", {"a=1,2"}},        {"split", "val"},
                      {"end_field", "stop"},       {"files", {{"codes", "{id}.npy"}}},
                      {"select_channels", {1, 0}}, {"max_samples", 0}};
  const SourceSpec spec = source_spec_from(document);
  EXPECT_EQ(spec.open.fields.end, "stop");
  EXPECT_THAT(spec.open.select_channels, ElementsAre(1, 0));
  EXPECT_EQ(to_json(spec), document);
}

}  // namespace
}  // namespace shardwave
