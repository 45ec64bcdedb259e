#include "shardwave/trainer/coding/trained_codec.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/json.h"
#include "shardwave/trainer/coding/codec_network.h"
#include "shardwave/trainer/device/device.h"

namespace shardwave {

Running running_here() { return {.device = model_device().str(), .threads = at::get_num_threads()}; }

TrainedCodec::TrainedCodec(const std::filesystem::path& path) : TrainedCodec(named({.text = path})) {}
TrainedCodec::TrainedCodec(const TrainedModel& model) : TrainedCodec(own_codec(model)) {}

TrainedCodec::TrainedCodec(std::shared_ptr<const CodecNetwork> network)
    : network_(std::move(network)), form_(network_->form()) {}

TrainedCodec TrainedCodec::named(const ModelName& name) {
  name.require_found();
  return TrainedCodec(name.is_pretrained() ? python_codec(name) : own_codec(name.text));
}

TrainedCodec TrainedCodec::with_chunks_of(double seconds) const {
  if (!(seconds > 0))
    throw UsageError({}, fmt::format("a chunk cannot last {} s", seconds), "choose a length above 0");
  TrainedCodec same = *this;
  same.chunk_seconds_ = seconds;
  return same;
}

TrainedCodec TrainedCodec::encoding_in(Precision precision) const {
  TrainedCodec same = *this;
  same.precision_ = precision;
  return same;
}

Running TrainedCodec::running() const {
  Running how = running_here();
  how.arithmetic.precision = precision_;
  how.chunk_seconds = chunk_seconds_;
  return how;
}

Precision TrainedCodec::gpu_precision() const { return network_->gpu_precision(); }
void TrainedCodec::leave_device() const { network_->leave_device(); }
Maker TrainedCodec::maker() const { return network_->maker(); }

void TrainedCodec::require_encoder() const {
  if (form_.has_encoder) return;
  throw UsageError({.file = network_->source()}, network_->why_no_encoder(),
                   "give it a column to decode, or name a whole codec");
}

void TrainedCodec::require_codes() const {
  if (codebooks() > 0) return;
  throw UsageError({.file = network_->source()}, "has no codebooks",
                   "name a codec with model.bottleneck=rvq");
}

void TrainedCodec::require_latents() const {
  if (latent_dim() > 0) return;
  throw UsageError({.file = network_->source()}, "gives and takes only codes, not latents", "name a VAE");
}

void TrainedCodec::require_to_decode(const Maker& recorded) const {
  // A decoder by itself is made for another's values, and a codec of ours may have been trained further.
  if (!form_.has_encoder) return;
  const Maker own = maker();
  if (own.checksum == recorded.checksum || (own.origin.empty() && recorded.origin.empty())) return;
  throw UsageError({.file = network_->source()},
                   fmt::format("has the weights {}, but the data holds values {}", to_hex(own.checksum),
                               recorded.phrase(kCodecRole)),
                   "name the codec that encoded the data, which for a generator is sample.codec");
}

TrainedCodec::Posterior TrainedCodec::encode(const at::Tensor& audio) const {
  return encode(audio.size(2),
                [&](std::int64_t first, std::int64_t count) { return audio.narrow(2, first, count); });
}

at::Tensor TrainedCodec::encode_codes(const at::Tensor& audio) const {
  return encode_codes(audio.size(2),
                      [&](std::int64_t first, std::int64_t count) { return audio.narrow(2, first, count); });
}

TrainedCodec::Posterior TrainedCodec::encode(std::int64_t samples, const ReadAudio& read) const {
  require_encoder();
  require_latents();
  return network_->latents_of(samples, read, running());
}

at::Tensor TrainedCodec::encode_codes(std::int64_t samples, const ReadAudio& read) const {
  require_codes();
  require_encoder();
  return network_->codes_of(samples, read, running());
}

at::Tensor TrainedCodec::decode(const at::Tensor& latents) const {
  require_latents();
  if (latents.size(1) != latent_dim()) {
    throw UsageError({.file = network_->source()},
                     fmt::format("decodes latents of {} channels, not {}", latent_dim(), latents.size(1)),
                     "name the codec that made them");
  }
  return sound_of(latents.to(at::kFloat));
}

at::Tensor TrainedCodec::decode_codes(const at::Tensor& codes) const {
  require_codes();
  if (codes.size(1) < 1 || codes.size(1) > codebooks()) {
    throw UsageError({.file = network_->source()},
                     fmt::format("has {} codebooks, but the codes are of {}", codebooks(), codes.size(1)),
                     "name the codec that made them");
  }
  if (const at::Tensor unknown = codes.masked_select((codes < 0) | (codes >= codebook_size()));
      unknown.numel() > 0) {
    throw UsageError({.file = network_->source()},
                     fmt::format("has {} codes in a codebook, and none is {}", codebook_size(),
                                 unknown[0].item<std::int64_t>()),
                     "name the codec that made them");
  }
  return sound_of(codes);
}

at::Tensor TrainedCodec::sound_of(const at::Tensor& values) const {
  if (values.size(2) == 0) return at::zeros({values.size(0), channels(), 0}, at::kFloat);
  return network_->decode(values, running());
}

}  // namespace shardwave
