#include "shardwave/dataio/columns/chosen_channels.h"

#include <gtest/gtest.h>

#include "shardwave/dataio/columns/time_span.h"

namespace shardwave {
namespace {

/// 5.1 with side speakers, and a seventh channel that the mask does not cover.
class SurroundClip : public AudioDecoder {
 public:
  AudioFormat format() const override { return {1, 8000, 7}; }
  Speakers speakers() const override { return 0x60F; }
  void read(std::int64_t /*first*/, const Planar& /*out*/) override {}
  void will_read(std::int64_t /*first*/, std::int64_t /*frames*/) override {}
};

TEST(ChosenChannels, KeepTheirSpeakersWhereAMaskCanStateThem) {
  const auto speakers_of = [](const std::vector<int>& order) {
    return with_chosen_channels(std::make_unique<SurroundClip>(), order)->speakers();
  };
  EXPECT_EQ(speakers_of({0, 2, 3, 5}), 0x40DU);
  EXPECT_EQ(speakers_of({2, 0}), 0U);
  EXPECT_EQ(speakers_of({0, 6}), 0U);
  EXPECT_EQ(speakers_of({3}), 0U);
  EXPECT_EQ(speakers_of({kMeanOfChannels}), 0U);
}

}  // namespace
}  // namespace shardwave
