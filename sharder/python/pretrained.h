#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/table/column.h"
#include "shardwave/sharder/python/arithmetic.h"
#include "shardwave/sharder/python/model_name.h"

// Pretrained models, which their publishers' libraries run. All of a process's share one Python, which lasts
// as long as any of them. Copies share the model. Calls throw as PythonProcess::call does.
namespace shardwave {

/// How a model is to run.
struct Running {
  /// As PyTorch spells it.
  std::string device = "cpu";
  int threads = 1;
  Arithmetic arithmetic;
  double chunk_seconds = 10;
};

/// The device of this rank, where `wanted` is "auto", "cpu" or "cuda". Call it while a model is open.
std::string python_device(const std::string& wanted);

/// The frames a second of so many samples each.
Rate rate_of_hop(std::int64_t sample_rate_hz, std::int64_t hop);

class PretrainedModel {
 public:
  const std::string& name() const;
  const Maker& maker() const;
  /// Moves the weights to the host until the next use.
  void leave_device() const;

 protected:
  PretrainedModel(const ModelName& name, std::string_view role);
  std::int64_t fact(const char* name) const;
  std::vector<Array> run(const char* function, const Running& how, Json values,
                         std::vector<Array> arrays) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// What any codec takes and gives.
struct CodecForm {
  int sample_rate_hz = 0;
  int channels = 0;
  /// Samples per frame.
  std::int64_t hop = 0;
  /// 0 for a pretrained codec that has codebooks.
  std::int64_t latent_dim = 0;
  /// Both are 0 for a VAE.
  std::int64_t codebooks = 0;
  std::int64_t codebook_size = 0;
  bool has_encoder = true;
};

class PretrainedCodec : public PretrainedModel {
 public:
  explicit PretrainedCodec(const ModelName& name) : PretrainedModel(name, kCodecRole) {}

  CodecForm form() const;
  /// From float32 (channels, samples) to (frames, width): for each row its int64 codes, or its means and then
  /// its deviations.
  std::vector<Array> encode(std::vector<Array> rows, const Running& how) const;
  /// From the codes of the first few codebooks, or from latents.
  Array decode(const Array& values, const Running& how) const;
};

struct TextForm {
  /// Each text is padded or cut to so many.
  std::int64_t tokens = 1;
  /// It counts as an index does in Python.
  std::int64_t layer = -1;
  /// Otherwise the states of the padding may be anything.
  bool needs_padding = true;
};

class TextEncoder : public PretrainedModel {
 public:
  /// All are float32, and have no values if the model lacks them.
  struct Features {
    /// (texts, tokens, width), and (texts, tokens) with 0 for padding.
    Array tokens;
    Array mask;
    /// (texts, width).
    Array pooled;
  };

  explicit TextEncoder(const ModelName& name) : PretrainedModel(name, kTextEncoderRole) {}

  std::int64_t token_width() const { return fact("token_width"); }
  std::int64_t pooled_width() const { return fact("pooled_width"); }
  Features encode(const std::vector<std::string>& texts, const TextForm& form, const Running& how) const;
};

/// Which of several encoders gives what. T5 beside CLAP gives the tokens, and CLAP the pooled vector.
struct TextEncoders {
  explicit TextEncoders(const std::vector<TextEncoder>& encoders);

  std::optional<TextEncoder> of_tokens;
  std::optional<TextEncoder> of_pooled;
};

class FeatureModel : public PretrainedModel {
 public:
  /// Without a `layer` it gives the model's output.
  FeatureModel(const ModelName& name, std::optional<std::int64_t> layer);

  int sample_rate_hz() const { return static_cast<int>(fact("sample_rate")); }
  Rate rate() const { return rate_of_hop(sample_rate_hz(), fact("hop")); }
  std::int64_t width() const { return fact("width"); }
  /// From float32 (1, samples) to (frames, width).
  std::vector<Array> encode(std::vector<Array> rows, const Running& how) const;

 private:
  std::optional<std::int64_t> layer_;
};

}  // namespace shardwave
