#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

class TrainedModel;

/// A codec that is only used. It runs without gradients, in float32 unless it is told otherwise, on inputs of
/// any length. Long ones go through in overlapping chunks, whose result is that of one pass up to rounding.
class TrainedCodec {
 public:
  struct Posterior {
    at::Tensor mean;
    /// Undefined for an RVQ bottleneck, whose `mean` is the quantised latent.
    at::Tensor deviation;
  };

  /// Gives `count` samples from `first` on, which lie within the audio.
  using ReadAudio = std::function<at::Tensor(std::int64_t first, std::int64_t count)>;

  static constexpr double kUsualChunkSeconds = 10;

  /// From a codec's run folder, one of its checkpoints, an export, or a file saved by descript-audio-codec.
  explicit TrainedCodec(const std::filesystem::path& path);
  explicit TrainedCodec(const TrainedModel& model);

  /// The same codec. Memory grows with the length of a chunk, and time with the number of overlaps.
  TrainedCodec with_chunks_of(double seconds) const;

  /// The same codec, whose encoder runs under that autocast.
  TrainedCodec encoding_in(Precision precision) const;
  /// What its run trains in on a GPU.
  Precision gpu_precision() const;

  /// Moves the weights back to the host until the next use.
  void leave_device() const;

  int sample_rate_hz() const;
  int channels() const;
  /// Samples per frame.
  std::int64_t hop() const;
  double frame_rate_hz() const { return sample_rate_hz() / static_cast<double>(hop()); }
  std::int64_t latent_dim() const;
  /// Both are 0 for a VAE.
  std::int64_t codebooks() const;
  std::int64_t codebook_size() const;
  /// A checksum of the weights and of what else decides the results.
  std::uint64_t fingerprint() const;
  /// Throws UsageError for a decoder that was trained from stored features.
  void require_encoder() const;

  // Audio is (batch, channels, samples), latents are (batch, latent_dim, frames), and codes are int64
  // (batch, codebooks, frames), of which decode_codes takes any first few. They may come from any device.
  // What is encoded is on the model's device, and what is decoded is on the CPU.
  Posterior encode(const at::Tensor& audio) const;
  at::Tensor encode_codes(const at::Tensor& audio) const;
  /// These two hold only one chunk of the audio at a time.
  Posterior encode(std::int64_t samples, const ReadAudio& read) const;
  at::Tensor encode_codes(std::int64_t samples, const ReadAudio& read) const;
  at::Tensor decode(const at::Tensor& latents) const;
  at::Tensor decode_codes(const at::Tensor& codes) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
  double chunk_seconds_ = kUsualChunkSeconds;
  Precision precision_ = Precision::kFloat32;
};

}  // namespace shardwave
