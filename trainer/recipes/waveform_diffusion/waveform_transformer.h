#pragma once

#include <vector>

#include "shardwave/trainer/nn/transformer.h"
#include "shardwave/trainer/recipes/waveform_diffusion/waveform_diffusion_config.h"

namespace shardwave {

/// A diffusion transformer (Peebles and Xie, 2023) over patches of a waveform. A new one gives zeros.
class WaveformTransformer {
 public:
  WaveformTransformer(const Scope& scope, const WaveformTransformerConfig& config, std::int64_t out_channels);

  /// (batch, in_channels, length) to (batch, out_channels, length). `steps` is (batch), and `conditions` is
  /// (batch, slots), with or without slots.
  at::Tensor operator()(const at::Tensor& waveforms, const at::Tensor& steps,
                        const at::Tensor& conditions) const;

 private:
  using BlockCall = std::function<at::Tensor(const at::Tensor& tokens, const at::Tensor& condition)>;

  std::int64_t out_channels_;
  Layer patches_;
  Layer time_;
  Layer slots_;
  std::vector<BlockCall> blocks_;
  Modulation final_modulation_;
  Layer final_linear_;
};

}  // namespace shardwave
