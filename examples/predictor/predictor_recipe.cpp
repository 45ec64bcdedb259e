#include "predictor_config.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/dense.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {
namespace {

/// Predicts each sample from those before it.
class Predictor final : public Recipe {
 public:
  explicit Predictor(PredictorConfig config)
      : config_(std::move(config)), filter_(linear(Scope(parameters_)["filter"], config_.taps, 1)) {}

  std::vector<Phase> phases() const override {
    const auto loss = [this](const Batch& batch, const Noise& noise) {
      return Loss{.total = evaluate(batch, noise).at("loss")};
    };
    return {{.name = "model", .parameters = &parameters_, .optimizer = config_.optimizer, .loss = loss}};
  }

  NamedTensors evaluate(const Batch& batch, const Noise& /*noise*/) const override {
    return {{"loss", residual(input(batch, "audio")).square().mean()}};
  }

  NamedTensors sample(const at::Tensor& clip, const Noise& /*noise*/) const override {
    return {{"original", clip}, {"residual", residual(clip)}};
  }

 private:
  at::Tensor residual(const at::Tensor& audio) const {
    const at::Tensor pasts = at::constant_pad_nd(audio, {config_.taps, -1}).unfold(-1, config_.taps, 1);
    return audio - filter_(pasts).squeeze(-1);
  }

  PredictorConfig config_;
  Parameters parameters_;
  Layer filter_;
};

}  // namespace

std::unique_ptr<Recipe> PredictorConfig::build(const CropFormat& /*crops*/) const {
  return std::make_unique<Predictor>(*this);
}

}  // namespace shardwave
