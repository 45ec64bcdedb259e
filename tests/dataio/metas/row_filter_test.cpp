#include "shardwave/dataio/metas/row_filter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "shardwave/dataio/metas/derived_metas.h"

namespace shardwave {
namespace {

std::shared_ptr<const Metas> tagged_rows() {
  return one_field_metas([](std::uint64_t) { return "rows"; }, 2, 0, "tags",
                         [](std::uint64_t row) { return row == 0 ? "['a', 'b']" : "c"; });
}

TEST(RowFilter, WarnsOnlyOfValuesThatNoRowHas) {
  const auto metas = tagged_rows();
  const RowFilter filter({"tags!=b", "tags='c'", "tags!=dog", "tags=cat", "tags>3"}, *metas);
  EXPECT_THAT(filter.warnings(),
              testing::ElementsAre(testing::HasSubstr("'dog'"), testing::HasSubstr("'cat'")));
}

TEST(RowFilter, TheOldReadingKnowsNeitherListsNorQuotes) {
  const auto metas = tagged_rows();
  for (const bool old_reading : {false, true}) {
    const RowFilter filter({"tags!=a", "tags!='c'"}, *metas, old_reading);
    EXPECT_EQ(filter.keeps(0), old_reading);
    EXPECT_EQ(filter.keeps(1), old_reading);
  }
}

}  // namespace
}  // namespace shardwave
