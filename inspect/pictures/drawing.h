#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/inspect/pictures/png.h"

namespace shardwave {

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

/// For a legend: seconds if there is a rate, else frames.
std::string extent_of(std::size_t frames, std::optional<double> rate_hz);

}  // namespace shardwave
