#pragma once

#include <memory>
#include <string>

#include "shardwave/trainer/coding/trained_codec.h"

namespace shardwave {

/// What runs a TrainedCodec, which has checked the arguments. That class describes the tensors.
class CodecNetwork {
 public:
  virtual ~CodecNetwork() = default;

  /// For messages.
  virtual std::string source() const = 0;
  virtual CodecForm form() const = 0;
  virtual Maker maker() const = 0;
  virtual Precision gpu_precision() const { return Precision::kFloat32; }
  virtual std::string why_no_encoder() const { return "has no encoder"; }
  virtual void leave_device() const = 0;

  virtual TrainedCodec::Posterior latents_of(std::int64_t samples, const TrainedCodec::ReadAudio& read,
                                             const Running& how) const = 0;
  virtual at::Tensor codes_of(std::int64_t samples, const TrainedCodec::ReadAudio& read,
                              const Running& how) const = 0;
  /// Floats are latents, and whole numbers codes. There is at least one frame.
  virtual at::Tensor decode(const at::Tensor& values, const Running& how) const = 0;
};

std::shared_ptr<const CodecNetwork> own_codec(const std::filesystem::path& path);
std::shared_ptr<const CodecNetwork> own_codec(const TrainedModel& model);
std::shared_ptr<const CodecNetwork> python_codec(const ModelName& name);

}  // namespace shardwave
