#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace shardwave {

struct PictureSize {
  std::size_t width = 1024;
  std::size_t height = 256;
};

/// Time runs to the right.
struct Drawing {
  std::string png;
  /// What the axes and the colours stand for, in a sentence.
  std::string legend;
};

/// `samples` are (channels, frames). Every sample counts, so that a click shows even in a long recording.
Drawing spectrogram(std::span<const float> samples, std::size_t frames, std::optional<double> rate_hz,
                    const PictureSize& size);

/// The items that a pixel covers when `items` are spread over `pixels`: at least one.
std::pair<std::size_t, std::size_t> items_of(std::size_t pixel, std::size_t pixels, std::size_t items);

/// A PNG of `values`, which are in lines from the bottom. It has a palette, so that the levels can be read
/// back: 0 for `dark` to 254 for `bright`, and 255 for what is not finite.
std::string painted(const std::vector<double>& values, const PictureSize& size, double dark, double bright);

/// For a legend: seconds if there is a rate, else frames.
std::string extent_of(std::size_t frames, std::optional<double> rate_hz);

}  // namespace shardwave
