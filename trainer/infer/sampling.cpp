#include "shardwave/trainer/infer/sampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/data/pieces.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/distributed/team.h"
#include "shardwave/trainer/infer/sample_writer.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/step/computing.h"

namespace shardwave {
namespace {

std::vector<Json> origins_of(const Batch& rows, const std::function<Json(std::size_t)>& source_of) {
  std::vector<Json> origins;
  for (std::size_t i = 0; std::cmp_less(i, rows.size); ++i) {
    Json& origin = origins.emplace_back(
        source_of(rows.arrays.contains("source") ? rows["source"].values<std::int64_t>()[i] : 0));
    origin.update(
        {{"row", rows["row"].values<std::int64_t>()[i]}, {"start_s", rows["start_s"].values<double>()[i]}});
    for (const auto& [name, texts] : rows.texts) origin["texts"][name] = valid_utf8(texts[i]);
  }
  return origins;
}

/// For another rank, as MessagePack.
std::string packed(const std::vector<Artifact>& artifacts) {
  Json list = Json::array();
  for (const Artifact& artifact : artifacts) {
    const auto* bytes = static_cast<const std::uint8_t*>(artifact.values.const_data_ptr());
    list.push_back(Json::array({artifact.item, artifact.name, artifact.kind, artifact.sample_rate_hz,
                                artifact.values.scalar_type(), artifact.values.sizes().vec(),
                                Json::binary({bytes, bytes + artifact.values.nbytes()})}));
  }
  std::string text;
  Json::to_msgpack(list, text);
  return text;
}

std::vector<Artifact> unpacked(const std::string& text) {
  std::vector<Artifact> artifacts;
  for (const Json& entry : Json::from_msgpack(text)) {
    const at::Tensor values = at::empty(entry[5].get<Shape>(), entry[4].get<at::ScalarType>());
    std::ranges::copy(entry[6].get_binary(), static_cast<std::uint8_t*>(values.data_ptr()));
    artifacts.push_back(
        {.item = entry[0], .name = entry[1], .kind = entry[2], .values = values, .sample_rate_hz = entry[3]});
  }
  return artifacts;
}

/// All ranks go through the same batches, and take turns at making them.
class Sampler {
 public:
  Sampler(const Recipe& recipe, const TrainConfig& config, const SamplingJob& job)
      : recipe_(recipe),
        config_(config),
        job_(job),
        ranks_(job.team != nullptr ? job.team->ranks() : Ranks()),
        wanted_(job.count ? *job.count : static_cast<std::int64_t>(job.data->rows())) {
    if (ranks_.rank == 0) writer_.emplace(job);
  }

  void from_clips(int sample_rate_hz) {
    job_.data->for_each_clip(
        static_cast<std::uint64_t>(wanted_), [&](std::size_t split, std::uint64_t row, const Array& clip) {
          Json origin = source_of(split);
          origin.update({{"row", row}, {"start_s", 0}});
          add(std::vector<Json>(1, origin), [&](const Noise& noise) {
            std::vector<Artifact> artifacts;
            for (const auto& [name, sound] : recipe_.sample(to_device(tensor_of(clip)), noise))
              artifacts.push_back({.name = name, .values = sound, .sample_rate_hz = sample_rate_hz});
            return artifacts;
          });
        });
  }

  void from_rows() {
    Loader loader = job_.data->in_order({}, std::min(config_.sample_batch_size, wanted_));
    while (left() > 0) {
      const std::optional<Batch> batch = loader.next();
      if (!batch) return;
      for (const Batch& piece : pieces_of(*batch, config_.sample_batch_size)) {
        if (left() == 0) return;
        const Batch rows = piece_of(piece, 0, std::min(piece.size, left()));
        add(origins_of(rows, std::bind_front(&Sampler::source_of, this)),
            [&](const Noise& noise) { return recipe_.generate({.rows = &rows, .count = rows.size}, noise); });
      }
    }
  }

  void without_rows() {
    const Json origin = job_.prompt ? Json{{"prompt", valid_utf8(*job_.prompt)}} : Json::object();
    while (left() > 0) {
      const std::int64_t count = std::min(config_.sample_batch_size, left());
      add(std::vector<Json>(static_cast<std::size_t>(count), origin), [&](const Noise& noise) {
        return recipe_.generate({.prompt = job_.prompt, .count = count}, noise);
      });
    }
  }

  Samples finish() {
    if (!round_.empty()) end_round();
    return writer_ ? writer_->finish(recipe_) : Samples();
  }

 private:
  Json source_of(std::size_t split) const {
    return config_.sources.size() > 1 ? Json{{"source", job_.data->splits()[split].of->name}}
                                      : Json::object();
  }

  std::int64_t left() const { return wanted_ - begun_; }

  void add(std::vector<Json> origins, const std::function<std::vector<Artifact>(const Noise&)>& make) {
    if (std::ssize(round_) == ranks_.rank) {
      recipe_.prepare_samples(job_.insists_on_sound, job_.observer);
      own_ = make({RandomKey(job_.seed).with("sample"), begun_});
      for (Artifact& artifact : own_) {
        const at::Tensor values = artifact.values.cpu();
        artifact.values = (values.is_floating_point() ? values.to(at::kFloat) : values).contiguous();
      }
    }
    begun_ += std::ssize(origins);
    round_.push_back(std::move(origins));
    if (std::ssize(round_) == ranks_.world_size) end_round();
  }

  void end_round() {
    const std::vector<std::string> others =
        job_.team != nullptr ? job_.team->gather(writer_ ? "" : packed(own_)) : std::vector<std::string>();
    for (std::size_t rank = 0; writer_ && rank < round_.size(); ++rank) {
      writer_->add(rank == 0 ? own_ : unpacked(others[rank]), round_[rank]);
      job_.observer.progress({.task = "sampling",
                              .unit = "samples",
                              .done = static_cast<std::uint64_t>(writer_->count()),
                              .total = static_cast<std::uint64_t>(wanted_)});
    }
    own_.clear();
    round_.clear();
  }

  const Recipe& recipe_;
  const TrainConfig& config_;
  const SamplingJob& job_;
  Ranks ranks_;
  std::int64_t wanted_;
  std::int64_t begun_ = 0;
  /// Only on rank 0.
  std::optional<SampleWriter> writer_;
  /// The origins of each rank's batch in this round, and what this rank has made of its own.
  std::vector<std::vector<Json>> round_;
  std::vector<Artifact> own_;
};

}  // namespace

Samples make_samples(const Recipe& recipe, const TrainConfig& config, const CropFormat& crops,
                     const SamplingJob& job) {
  const SampleInput needs = config.recipe->sample_input();
  if (job.prompt && needs != SampleInput::kRowsOrText)
    throw UsageError(
        {}, "this model takes no prompt",
        fmt::format("leave out {}; docs/recipes/ tells what each recipe samples from", option("prompt")));
  return computing([&] {
    const at::NoGradGuard no_grad;
    // Each item is decoded at its own length.
    const ChangingShapes changing;
    Sampler sampler(recipe, config, job);
    {
      const Autocast autocast(scalar_type_of(config.precision));
      if (job.prompt || needs == SampleInput::kNothing) {
        sampler.without_rows();
      } else if (needs == SampleInput::kClips) {
        sampler.from_clips(crops.sample_rate_hz);
      } else {
        sampler.from_rows();
      }
    }
    return sampler.finish();
  });
}

}  // namespace shardwave
