#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/loaders/batching/batch.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/optim/optimizer_config.h"

// A recipe sees any run of slots of a global batch: a rank's share, or a micro-batch of that. Its results
// must not depend on where the batch was cut, nor on how far the other items made it pad.
namespace shardwave {

using NamedTensors = std::map<std::string, at::Tensor>;

/// A term that is not a mean over the items, such as an accuracy over some frames. The loop adds up the sums
/// and the counts, and leaves the term out of the log while its count is 0.
inline at::Tensor ratio(const at::Tensor& sum, const at::Tensor& count) {
  return at::stack({sum.detach().to(at::kDouble), count.detach().to(sum.device(), at::kDouble)});
}

/// All values are means over the items of the batch; the loop weights them by the global batch.
struct Loss {
  at::Tensor total;
  /// For the log: means like `total`, or ratio()s. Every batch gives the same names.
  NamedTensors terms;
};

/// One update within a step. While it runs, the parameters of the other phases are frozen.
struct Phase {
  /// Names the phase's checkpoint files and metrics. The last phase is "model".
  std::string name;
  /// Belongs to the recipe. The loss must depend on all that are not frozen.
  const Parameters* parameters = nullptr;
  OptimizerConfig optimizer;
  /// Runs under autocast.
  std::function<Loss(const Batch&, const Noise&)> loss;
  /// For a loss that is a mean over frames or tokens in place of items: how many the batch has. It gets the
  /// same Noise as `loss`, and should be cheap.
  std::function<double(const Batch&, const Noise&)> count;
  /// In place of `loss`, for phases that all start from the result of Recipe::shared_pass.
  std::function<Loss(const NamedTensors& pass)> loss_of_pass;
};

/// What samples are to be made from.
struct Conditions {
  /// Null with a prompt, and for SampleInput::kNothing.
  const Batch* rows = nullptr;
  std::optional<std::string> prompt;
  /// The size of `rows`, if there are any.
  std::int64_t count = 0;
};

/// One result of sampling. Those of item 3 named "sample" become 3-sample.wav or 3-sample.npy.
struct Artifact {
  enum class Kind : std::uint8_t {
    kSound,    ///< (channels, frames).
    kArray,    ///< Any shape and type.
    kStacked,  ///< (channels, frames), as a row of the dataset "data" in <name>.h5.
    kUnsaved,  ///< Only for Recipe::score.
  };

  /// Its place among the conditions.
  std::int64_t item = 0;
  std::string name;
  Kind kind = Kind::kSound;
  at::Tensor values;
  int sample_rate_hz = 0;
};

/// What one kind of model adds to the training loop. It knows nothing of ranks, optimisers or run folders,
/// and takes all its randomness from the Noise that it is given.
class Recipe {
 public:
  virtual ~Recipe() = default;

  /// In the order in which a step runs them. The last one's total is logged as "loss", and it has the EMA.
  virtual std::vector<Phase> phases() const = 0;
  /// A pass through the last phase's network, with that phase's Noise, which all phases need. Where a batch
  /// is one micro-batch, it runs once in a step. The earlier phases get its results without their graph.
  virtual NamedTensors shared_pass(const Batch& /*batch*/, const Noise& /*noise*/) const { return {}; }

  /// Fills frozen tensors that come from the data, such as statistics. Called once, on rank 0 of a new run,
  /// after the initialisers and before `train.init_from` is read.
  virtual void learn_from(std::span<const LoaderSource> /*training_sources*/) const {}
  /// Renames, copies or drops the `weights` of `train.init_from`, so that they fit the phase.
  virtual void adapt(const std::string& /*phase*/, NamedTensors& /*weights*/) const {}
  /// Frames of the first column that count as one token in the log.
  virtual double frames_per_token() const { return 1; }

  /// Means over the items of a held-out batch, or ratio()s. By default "loss" picks the best checkpoint.
  virtual NamedTensors evaluate(const Batch& batch, const Noise& noise) const = 0;

  /// For SampleInput::kClips: sounds to listen to, made from one clip. All are (channels, frames).
  virtual NamedTensors sample(const at::Tensor& /*clip*/, const Noise& /*noise*/) const { return {}; }
  /// Before each generate(), as SampleOutput::prepare.
  virtual void prepare_samples(bool /*insists_on_sound*/, const Observer& /*observer*/) const {}
  /// For the other inputs. Its settings are the recipe's own keys in the section `sample`.
  virtual std::vector<Artifact> generate(const Conditions& /*conditions*/, const Noise& /*noise*/) const {
    return {};
  }
  /// Figures over the kUnsaved artifacts of one whole sampling, such as a Frechet distance.
  virtual std::map<std::string, double> score(const std::vector<Artifact>& /*unsaved*/) const { return {}; }
};

}  // namespace shardwave
