#pragma once

#include <memory>

#include "shardwave/dataio/audio/convert/resampler.h"

// A Kaiser-windowed sinc for the ratio up / down, in lowest terms. It is flat within 0.05 dB to 90% of the
// lower Nyquist frequency and below -110 dB from that frequency on. A range equals that slice of the whole
// bit for bit.
namespace shardwave {

/// Whether the table of coefficients is small enough to be quick.
bool polyphase_fits(int up, int down);

std::shared_ptr<const Resampler> design_polyphase(int up, int down);

}  // namespace shardwave
