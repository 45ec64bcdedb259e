#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/dataset.h"

// Arrays of samples, as in an HDF5 file, can be heard and measured as audio can.
namespace shardwave {

/// A column of audio, or a `waveform` with a rate as unscaled audio that has no summary. Null for any other.
/// `dataset` must outlive it.
std::shared_ptr<const AudioColumn> sound_of(const Dataset& dataset, const std::string& column);

/// Whether it is audio, or a waveform at a rate of speech or music, unlike a seismogram.
bool is_audible(const Dataset& dataset, const std::string& column);

/// The column's samples as float32 with a full scale of 1, where it holds them as 16 or 32-bit PCM.
Array at_full_scale(const Array& samples, const Column& column);

}  // namespace shardwave
