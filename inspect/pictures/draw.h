#pragma once

#include <string>

#include "shardwave/inspect/pictures/drawing.h"
#include "shardwave/inspect/rows/row_view.h"

namespace shardwave {

/// A spectrogram of audio or of a waveform, and a heat map of any other array. `value` comes from `column`.
Drawing draw_value(const Dataset& dataset, const std::string& column, const ColumnValue& value,
                   const PictureSize& size = {});

/// A heat map of an array whose last axis is time.
Drawing draw_features(const Array& features, const PictureSize& size = {});

}  // namespace shardwave
