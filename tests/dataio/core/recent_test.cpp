#include "shardwave/dataio/core/recent.h"

#include <gtest/gtest.h>

namespace shardwave {
namespace {

TEST(Recent, TwoThatMissTogetherGetTheSameValue) {
  Recent<int> recent(4);
  std::shared_ptr<int> quicker;
  const std::shared_ptr<int> slower = recent.get(7, [&] {
    quicker = recent.get(7, [] { return std::make_shared<int>(1); });
    return std::make_shared<int>(2);
  });
  EXPECT_EQ(slower, quicker);
}

}  // namespace
}  // namespace shardwave
