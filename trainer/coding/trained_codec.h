#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "shardwave/sharder/python/pretrained.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

class CodecNetwork;
class TrainedModel;

/// How a pretrained model runs beside this process's own: on its device, and with its threads.
Running running_here();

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

  /// From a codec's run folder, one of its checkpoints, an export, a file saved by descript-audio-codec, or
  /// the name of a pretrained codec.
  explicit TrainedCodec(const std::filesystem::path& path);
  explicit TrainedCodec(const TrainedModel& model);
  static TrainedCodec named(const ModelName& name);

  /// The same codec. Memory grows with the length of a chunk, and time with the number of overlaps.
  TrainedCodec with_chunks_of(double seconds) const;

  /// The same codec, whose encoder runs under that autocast.
  TrainedCodec encoding_in(Precision precision) const;
  /// What its run trains in on a GPU.
  Precision gpu_precision() const;

  /// Moves the weights back to the host until the next use.
  void leave_device() const;

  const CodecForm& form() const { return form_; }
  int sample_rate_hz() const { return form_.sample_rate_hz; }
  int channels() const { return form_.channels; }
  /// Samples per frame.
  std::int64_t hop() const { return form_.hop; }
  double frame_rate_hz() const { return sample_rate_hz() / static_cast<double>(hop()); }
  std::int64_t latent_dim() const { return form_.latent_dim; }
  /// Both are 0 for a VAE.
  std::int64_t codebooks() const { return form_.codebooks; }
  std::int64_t codebook_size() const { return form_.codebook_size; }
  /// A checksum of the weights and of what else decides the results.
  std::uint64_t fingerprint() const { return maker().checksum; }
  Maker maker() const;
  /// Throws UsageError for a decoder that was trained from stored features.
  void require_encoder() const;
  /// Throws UsageError if the values of that codec would not become their sound.
  void require_to_decode(const Maker& recorded) const;

  // Audio is (batch, channels, samples), latents are (batch, latent_dim, frames), and codes are int64
  // (batch, codebooks, frames), of which decode_codes takes any first few. They may come from any device.
  // What is encoded is on the model's device, and what is decoded is on the CPU.
  Posterior encode(const at::Tensor& audio) const;
  at::Tensor encode_codes(const at::Tensor& audio) const;
  /// With a codec of ours, these two hold only one chunk of the audio at a time.
  Posterior encode(std::int64_t samples, const ReadAudio& read) const;
  at::Tensor encode_codes(std::int64_t samples, const ReadAudio& read) const;
  at::Tensor decode(const at::Tensor& latents) const;
  at::Tensor decode_codes(const at::Tensor& codes) const;

 private:
  explicit TrainedCodec(std::shared_ptr<const CodecNetwork> network);
  void require_codes() const;
  void require_latents() const;
  Running running() const;
  at::Tensor sound_of(const at::Tensor& values) const;

  std::shared_ptr<const CodecNetwork> network_;
  CodecForm form_;
  double chunk_seconds_ = kUsualChunkSeconds;
  Precision precision_ = Precision::kFloat32;
};

}  // namespace shardwave
