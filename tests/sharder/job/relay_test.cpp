#include "shardwave/sharder/prepare/relay.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>

#include "support/errors.h"

namespace shardwave::test {
namespace {

TEST(Relay, KeepsTheOrderAndItsBound) {
  std::atomic<int> taken = 0;
  Relay<int> relay(50, [&](int item) { EXPECT_EQ(item, taken++); });
  for (int item = 0; item < 2000; ++item) {
    relay.pass(item, 10);
    ASSERT_LE(item + 1 - taken, 5);
  }
  relay.finish();
  EXPECT_EQ(taken, 2000);
}

TEST(Relay, TakesNothingAfterAFaultAndThrowsIt) {
  for (const int items : {4, 100}) {
    int taken = 0;
    Relay<int> relay(5, [&](int item) {
      if (item == 3) throw std::runtime_error("full");
      ++taken;
    });
    const auto pass_all = [&] {
      for (int item = 0; item < items; ++item) relay.pass(item, 1);
      relay.finish();
    };
    EXPECT_EQ(message_of<std::runtime_error>(pass_all), "full");
    EXPECT_EQ(taken, 3);
  }
}

}  // namespace
}  // namespace shardwave::test
