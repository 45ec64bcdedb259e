#include "shardwave/trainer/launch/rendezvous.h"

#include <gtest/gtest.h>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

TEST(Rendezvous, TheMasterIsTheFirstNodeOfACompressedList) {
  EXPECT_EQ(first_node_of("gpu-a.example"), "gpu-a.example");
  EXPECT_EQ(first_node_of("cpu3,gpu[1-4]"), "cpu3");
  EXPECT_EQ(first_node_of("gpu[08-11,14],cpu3"), "gpu08");
  EXPECT_EQ(first_node_of("gpu-[7,9-10]"), "gpu-7");
  EXPECT_EQ(first_node_of("rack[2-3]node[001]-ib,other"), "rack2node001-ib");
}

TEST(Rendezvous, ABrokenListIsRefused) {
  for (const char* list : {"", ",a", "gpu[1-2", "gpu[]", "gpu[-2]", "gpu1]"})
    EXPECT_THROW(first_node_of(list), UsageError) << list;
}

}  // namespace
}  // namespace shardwave
