#include "shardwave/dataio/columns/chosen_channels.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <span>
#include <utility>

#include "shardwave/dataio/columns/time_span.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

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
  ChosenChannels(std::unique_ptr<AudioDecoder> all, std::vector<int> order, std::size_t fewest_speakers)
      : all_(std::move(all)), order_(std::move(order)), fewest_speakers_(fewest_speakers) {}

  AudioFormat format() const override {
    AudioFormat format = all_->format();
    format.channels = static_cast<int>(order_.size());
    return format;
  }

  /// A mask can only describe channels in its own order.
  Speakers speakers() const override {
    if (order_.size() < fewest_speakers_ ||
        std::ranges::adjacent_find(order_, std::greater_equal()) != order_.end())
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
  std::size_t fewest_speakers_;
  PlanarBuffer buffer_;
};

}  // namespace

std::unique_ptr<AudioDecoder> with_chosen_channels(std::unique_ptr<AudioDecoder> all, std::vector<int> order,
                                                   std::size_t fewest_speakers) {
  return std::make_unique<ChosenChannels>(std::move(all), std::move(order), fewest_speakers);
}

std::vector<int> selected_by_nemo(const Json& selector, int channels, const Place& place) {
  const std::string text = lower_case(trimmed(plain_text(selector)));
  if (is_missing_value(selector) || text.empty() || text == "none" || text == "nan") return {};
  if (text == "average") return channels > 1 ? std::vector{kMeanOfChannels} : std::vector<int>{};
  const std::vector<std::string> items = items_of_list(selector).value_or(std::vector{text});
  std::vector<int> order;
  for (const std::string& item : items) {
    const double number = parse_number(item).value_or(NAN);
    if (number != std::floor(number) || number < -channels || number >= channels) break;
    order.push_back(static_cast<int>(number < 0 ? number + channels : number));
  }
  if (order.empty() || order.size() < items.size() || order.size() > kMaxChannels) {
    throw DataError(place,
                    fmt::format("'{}' is {}, and the file has {} channel{}", kChannelSelectorField,
                                excerpt(text), channels, channels == 1 ? "" : "s"),
                    R"(write a channel's number from 0 on, a list of them, or "average")");
  }
  if (std::ranges::equal(order, std::views::iota(0, channels))) order.clear();
  return order;
}

}  // namespace shardwave
