#pragma once

#include <cstddef>
#include <string>

#include "shardwave/inspect/row_view.h"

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

/// A spectrogram of audio or of a waveform, and a heat map of any other array. `value` comes from `column`.
Drawing draw_value(const Dataset& dataset, const std::string& column, const ColumnValue& value,
                   const PictureSize& size = {});

}  // namespace shardwave
