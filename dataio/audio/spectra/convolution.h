#pragma once

#include <cstddef>
#include <span>

namespace shardwave {

/// Replaces `signal` by as many samples of its convolution with `response`, from the sample `shift` on.
void convolve(std::span<float> signal, std::span<const float> response, std::size_t shift);

}  // namespace shardwave
