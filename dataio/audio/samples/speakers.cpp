#include "shardwave/dataio/audio/samples/speakers.h"

#include <array>
#include <bit>
#include <utility>

namespace shardwave {
namespace {

class WithSpeakers : public AudioDecoder {
 public:
  WithSpeakers(std::unique_ptr<AudioDecoder> inner, Speakers speakers)
      : inner_(std::move(inner)), speakers_(speakers) {}

  AudioFormat format() const override { return inner_->format(); }
  Speakers speakers() const override { return speakers_; }
  void read(std::int64_t first, const Planar& out) override { inner_->read(first, out); }
  void will_read(std::int64_t first, std::int64_t frames) override { inner_->will_read(first, frames); }

 private:
  std::unique_ptr<AudioDecoder> inner_;
  Speakers speakers_;
};

}  // namespace

Speakers usual_speakers(int channels) {
  constexpr std::array<Speakers, 6> kLayouts{0x7, 0x33, 0x37, 0x3F, 0x70F, 0x63F};
  return channels >= 3 && channels <= 8 ? kLayouts.at(static_cast<std::size_t>(channels - 3)) : 0;
}

Speakers speakers_in_mask(std::uint64_t mask, int channels) {
  // WAV's rule for a mask with too many bits.
  while (mask != 0 && std::popcount(mask) > channels) mask -= std::bit_floor(mask);
  if (std::popcount(mask) != channels || mask / 2 >= bit_of(Speaker::kTopBackRight)) return 0;
  const bool is_plain = channels == 1 || (channels == 2 && (mask & bit_of(Speaker::kLfe)) == 0);
  return is_plain ? 0 : static_cast<Speakers>(mask);
}

std::unique_ptr<AudioDecoder> with_speakers(std::unique_ptr<AudioDecoder> clip, Speakers speakers) {
  if (speakers == 0) return clip;
  return std::make_unique<WithSpeakers>(std::move(clip), speakers);
}

}  // namespace shardwave
