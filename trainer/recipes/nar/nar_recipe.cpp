#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/loaders/rows/row_fields.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/recipes/nar/nar_transformer.h"
#include "shardwave/trainer/recipes/recipe.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave {
namespace {

using Utterances = std::vector<Utterance>;

constexpr const char* kFrequencies = "code_log_frequencies";

/// How well some frames were predicted.
struct Tally {
  at::Tensor loss;
  at::Tensor hits;
  at::Tensor frames;

  Tally(const at::Tensor& logits, const at::Tensor& targets)
      : loss(at::cross_entropy_loss(logits, targets, {}, at::Reduction::Sum)),
        hits((logits.argmax(1) == targets).sum()),
        frames(at::scalar_tensor(targets.size(0), targets.options())) {}

  void add_to(NamedTensors& terms, const std::string& prefix, const std::string& suffix) const {
    for (const auto& [name, sum] : {std::pair("loss", loss), std::pair("accuracy", hits)}) {
      at::Tensor& term = terms[fmt::format("{}{}{}", prefix, name, suffix)];
      term = term.defined() ? term + ratio(sum, frames) : ratio(sum, frames);
    }
  }
};

class NarRecipe final : public Recipe {
 public:
  explicit NarRecipe(NarConfig config)
      : config_(std::move(config)),
        network_(Scope(parameters_), config_.model),
        log_frequencies_(parameters_.declare_frozen(
            kFrequencies, {config_.model.codebooks, config_.model.codebook_size}, constant(0))) {}

  std::vector<Phase> phases() const override {
    return {{.name = "model",
             .parameters = &parameters_,
             .optimizer = config_.optimizer,
             .loss = std::bind_front(&NarRecipe::loss, this),
             .count = std::bind_front(&NarRecipe::count, this)}};
  }

  /// Counts the codes of rows from all over the set, for the baseline.
  void learn_from(std::span<const LoaderSource> sources) const override {
    constexpr std::uint64_t kMostRows = 4096;
    const at::Tensor counts = at::ones(log_frequencies_.sizes(), at::kDouble);
    for_spread_rows(sources, kMostRows, [&](const Dataset& dataset, std::uint64_t row, double weight) {
      const auto& column = dataset.arrays(config_.codes_column);
      const at::Tensor codes = tensor_of(cast(column.read(row, local_storage()), DType::kInt64))
                                   .movedim(column.summary().time_axis, 1)
                                   .slice(0, 0, counts.size(0));
      const at::Tensor known = codes.clamp(0, counts.size(1) - 1);
      counts.scatter_add_(1, known, (known == codes).to(at::kDouble) * weight);
    });
    log_frequencies_.copy_((counts / counts.sum(1, /*keepdim=*/true)).log());
  }

  void adapt(const std::string& /*phase*/, NamedTensors& weights) const override {
    weights[kFrequencies] = log_frequencies_.clone();  // Those of this run's data.
  }

  NamedTensors evaluate(const Batch& batch, const Noise& noise) const override {
    Utterances utterances = utterances_of(batch, noise, /*is_training=*/false);
    NamedTensors terms;
    for (std::int64_t level = 1; level < config_.model.codebooks; ++level) {
      for (Utterance& item : utterances) item.level = level;
      const at::Tensor targets = targets_of(utterances);
      const Tally tally(network_(utterances, nullptr), targets);
      tally.add_to(terms, "", "");
      tally.add_to(terms, "", fmt::format("_level_{}", level));
      Tally(log_frequencies_[level].expand({targets.size(0), -1}), targets).add_to(terms, "baseline_", "");
    }
    return terms;
  }

  void prepare_samples(bool insists_on_sound, const Observer& observer) const override {
    config_.output.prepare(insists_on_sound, observer);
  }

  std::vector<Artifact> generate(const Conditions& conditions, const Noise& noise) const override {
    const at::Tensor original = tensor_of((*conditions.rows)[config_.codes_column]);
    const at::Tensor lengths = tensor_of((*conditions.rows)[config_.codes_column + "_length"]);
    const at::Tensor filled = modelled(original).clone();
    Utterances utterances = utterances_of(*conditions.rows, noise, /*is_training=*/false);
    for (std::int64_t i = 0; Utterance& item : utterances) {
      item.codes = filled[i++].narrow(0, 0, item.codes.size(0));
      item.prompt_frames =
          std::min(config_.sample_prompt_frames.value_or(item.prompt_frames), item.codes.size(0));
      item.continuation().slice(1, 1).zero_();
    }
    for (std::int64_t level = 1; level < config_.model.codebooks; ++level) fill(utterances, level);

    std::vector<Artifact> artifacts;
    config_.output.add(artifacts, "sample", filled, lengths);
    config_.output.add(artifacts, "original", original, lengths);
    for (std::int64_t i = 0; const Utterance& item : utterances) {
      const at::Tensor truth = modelled(original)[i].slice(0, item.prompt_frames, item.codes.size(0));
      artifacts.push_back({.item = i++,
                           .name = "hits",
                           .kind = Artifact::Kind::kUnsaved,
                           .values = (item.continuation() == truth).slice(1, 1).flatten()});
    }
    return artifacts;
  }

  std::map<std::string, double> score(const std::vector<Artifact>& unsaved) const override {
    double hits = 0;
    double codes = 0;
    for (const Artifact& artifact : unsaved) {
      hits += artifact.values.sum().item<double>();
      codes += static_cast<double>(artifact.values.numel());
    }
    if (codes == 0) return {};
    return {{"filled_accuracy", hits / codes}};
  }

 private:
  at::Tensor modelled(const at::Tensor& codes) const { return codes.slice(2, 0, config_.model.codebooks); }

  /// A row of one frame is all prompt, and so counts for nothing.
  std::int64_t prompt_frames(std::int64_t frames, const Noise& noise, std::int64_t item) const {
    const std::int64_t least = config_.min_prompt_frames;
    const std::int64_t half = frames / 2;
    if (half <= least) return frames < 2 ? frames : half;
    return least + static_cast<std::int64_t>(noise.item_key("split", item).below(half - least + 1));
  }

  static std::span<const std::int64_t> lengths_of(const Batch& batch) {
    return batch[kRowFramesField].values<std::int64_t>();
  }

  double count(const Batch& batch, const Noise& noise) const {
    std::int64_t total = 0;
    for (std::int64_t item = 0; const std::int64_t frames : lengths_of(batch))
      total += frames - prompt_frames(frames, noise, item++);
    return static_cast<double>(total);
  }

  Utterances utterances_of(const Batch& batch, const Noise& noise, bool is_training) const {
    config_.vocabulary().check(batch);
    const at::Tensor codes = modelled(tensor_of(batch[config_.codes_column]));
    Utterances utterances;
    for (std::int64_t item = 0; item < batch.size; ++item) {
      const std::int64_t frames = lengths_of(batch)[item];
      Tokens text = config_.transcripts.tokens_of(
          batch.texts.at(config_.text_column)[item],
          is_training ? std::optional(noise.item_key("text", item)) : std::nullopt);
      if (const auto fault = config_.misfit(place_in(batch, item), std::ssize(text), frames))
        throw DataError(*fault);
      const std::uint64_t level = 1 + noise.item_key("level", item).below(config_.model.codebooks - 1);
      utterances.push_back({.text = std::move(text),
                            .codes = codes[item].narrow(0, 0, frames),
                            .prompt_frames = prompt_frames(frames, noise, item),
                            .level = static_cast<std::int64_t>(level)});
    }
    return utterances;
  }

  static at::Tensor targets_of(const Utterances& utterances) {
    std::vector<at::Tensor> targets;
    for (const Utterance& item : utterances) targets.push_back(item.continuation().select(1, item.level));
    return to_device(at::cat(targets));
  }

  Loss loss(const Batch& batch, const Noise& noise) const {
    const Utterances utterances = utterances_of(batch, noise, /*is_training=*/true);
    const at::Tensor targets = targets_of(utterances);
    const Tally tally(network_(utterances, &noise), targets);
    return {.total = tally.loss / std::max<std::int64_t>(1, targets.size(0)),
            .terms = {{"accuracy", ratio(tally.hits, tally.frames)}}};
  }

  /// Writes the likeliest codes of `level` into the continuations.
  void fill(Utterances& utterances, std::int64_t level) const {
    for (Utterance& item : utterances) item.level = level;
    const at::Tensor likeliest = network_(utterances, nullptr).argmax(1).cpu();
    std::int64_t start = 0;
    for (const Utterance& item : utterances) {
      const at::Tensor codes = item.continuation().select(1, level);
      codes.copy_(likeliest.narrow(0, start, codes.size(0)));
      start += codes.size(0);
    }
  }

  NarConfig config_;
  Parameters parameters_;
  NarTransformer network_;
  at::Tensor log_frequencies_;
};

}  // namespace

std::unique_ptr<Recipe> NarConfig::build(const CropFormat& crops) const {
  NarConfig config = *this;
  config.output = output.of(maker_of(crops, codes_column));
  return std::make_unique<NarRecipe>(std::move(config));
}

}  // namespace shardwave
