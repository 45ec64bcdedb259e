#include "shardwave/dataio/columns/chosen_channels.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "shardwave/dataio/columns/time_span.h"

namespace shardwave {
namespace {

void write_mean_of_channels(const Planar& block, std::span<float> mean) {
  std::ranges::copy(block.channel(0), mean.begin());
  for (int c = 1; c < block.channels; ++c)
    std::ranges::transform(mean, block.channel(c), mean.begin(), std::plus());
  for (float& sample : mean) sample /= static_cast<float>(block.channels);
}

class ChosenChannels : public AudioDecoder {
 public:
  ChosenChannels(std::unique_ptr<AudioDecoder> all, std::vector<int> order)
      : all_(std::move(all)), order_(std::move(order)) {}

  AudioFormat format() const override {
    AudioFormat format = all_->format();
    format.channels = static_cast<int>(order_.size());
    return format;
  }

  /// A mask can only describe channels in its own order, and one channel alone is mono.
  Speakers speakers() const override {
    if (order_.size() < 2 || std::ranges::adjacent_find(order_, std::greater_equal()) != order_.end())
      return 0;
    Speakers kept = 0;
    for (const int channel : order_) {
      Speakers left = all_->speakers();
      for (int i = 0; i < channel; ++i) left &= left - 1;
      if (left == 0) return 0;
      kept |= left & ~(left - 1);
    }
    return kept;
  }

  void read(std::int64_t first, const Planar& out) override {
    constexpr std::int64_t kBlockFrames = 1 << 15;
    for (std::int64_t done = 0; done < out.frames; done += kBlockFrames) {
      const Planar block = buffer_.view(all_->format().channels, std::min(kBlockFrames, out.frames - done));
      all_->read(first + done, block);
      for (int c = 0; c < out.channels; ++c) {
        const std::span<float> part = out.channel(c).subspan(done, block.frames);
        if (order_[c] == kMeanOfChannels) {
          write_mean_of_channels(block, part);
        } else {
          std::ranges::copy(block.channel(order_[c]), part.begin());
        }
      }
    }
  }

  void will_read(std::int64_t first, std::int64_t frames) override { all_->will_read(first, frames); }

 private:
  std::unique_ptr<AudioDecoder> all_;
  std::vector<int> order_;
  PlanarBuffer buffer_;
};

}  // namespace

std::unique_ptr<AudioDecoder> with_chosen_channels(std::unique_ptr<AudioDecoder> all,
                                                   std::vector<int> order) {
  return std::make_unique<ChosenChannels>(std::move(all), std::move(order));
}

}  // namespace shardwave
