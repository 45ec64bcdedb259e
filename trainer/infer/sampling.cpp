#include "shardwave/trainer/infer/sampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/wav_writer.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/hdf5/hdf5_envelope.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/learn/computing.h"
#include "shardwave/trainer/loop/pieces.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

/// Takes the artifacts of one batch after another.
class SampleWriter {
 public:
  explicit SampleWriter(const SamplingJob& job) : job_(job) { make_folders(job.folder); }

  std::int64_t count() const { return std::ssize(lines_); }

  /// `origins` say what each item was made from.
  void add(std::vector<Artifact> artifacts, const std::vector<Json>& origins) {
    const std::int64_t first = count();
    for (const Json& origin : origins) {
      Json line{{"version", 1}, {"number", count()}, {"files", Json::array()}};
      line.update(origin);
      lines_.push_back(std::move(line));
    }
    for (Artifact& artifact : artifacts) {
      artifact.item += first;
      const at::Tensor values = artifact.values.cpu();
      artifact.values = (values.is_floating_point() ? values.to(at::kFloat) : values).contiguous();
      if (artifact.kind == Artifact::Kind::kUnsaved) {
        unsaved_.push_back(std::move(artifact));
      } else if (artifact.kind == Artifact::Kind::kStacked) {
        stacks_[artifact.name].push_back(artifact);
      } else {
        write(artifact);
      }
    }
  }

  Samples finish(const Recipe& recipe) {
    for (const auto& [name, rows] : stacks_) write_stack(job_.folder / (name + ".h5"), rows);
    std::string index;
    for (const Json& line : lines_) index += to_text(line) + "\n";
    write_atomically(real_file_system(), job_.folder / "samples.jsonl", bytes_of(index));
    return {
        .count = count(), .files = files_, .scores = unsaved_.empty() ? Metrics() : recipe.score(unsaved_)};
  }

 private:
  void write(const Artifact& artifact) {
    const bool is_sound = artifact.kind == Artifact::Kind::kSound;
    const std::string stem = fmt::format("{}-{}", artifact.item, artifact.name);
    const std::filesystem::path& file =
        files_.emplace_back(job_.folder / (stem + (is_sound ? ".wav" : ".npy")));
    lines_.at(static_cast<std::size_t>(artifact.item))["files"].push_back(file.filename());
    const Array array = array_of(artifact.values);
    if (!is_sound) {
      write_npy(file, array);
      return;
    }
    write_wav(file,
              {.data = array.values<float>().data(),
               .channels = static_cast<int>(array.shape()[0]),
               .frames = array.shape()[1]},
              artifact.sample_rate_hz);
    if (job_.listener) job_.listener(stem, array, artifact.sample_rate_hz);
  }

  void write_stack(const std::filesystem::path& path, const std::vector<Artifact>& rows) {
    Shape shape = rows.front().values.sizes().vec();
    shape.insert(shape.begin(), std::ssize(rows));
    const int rate_hz = rows.front().sample_rate_hz;
    const Hdf5Envelope envelope = hdf5_envelope("data", DType::kFloat32, shape,
                                                rate_hz > 0 ? std::optional<double>(rate_hz) : std::nullopt,
                                                partial_path(path.string() + ".layout"));
    AtomicFile file(real_file_system(), files_.emplace_back(path));
    file.append(bytes_of(envelope.head));
    for (const Artifact& row : rows) file.append(array_of(row.values).bytes());
    file.append(bytes_of(envelope.tail));
    file.commit();
  }

  const SamplingJob& job_;
  std::vector<Json> lines_;
  std::vector<std::filesystem::path> files_;
  std::vector<Artifact> unsaved_;
  std::map<std::string, std::vector<Artifact>> stacks_;
};

std::vector<Json> origins_of(const Batch& rows) {
  std::vector<Json> origins;
  for (std::size_t i = 0; std::cmp_less(i, rows.size); ++i) {
    Json& origin = origins.emplace_back(Json{{"row", rows["row"].values<std::int64_t>()[i]},
                                             {"start_s", rows["start_s"].values<double>()[i]}});
    for (const auto& [name, texts] : rows.texts) origin["texts"][name] = valid_utf8(texts[i]);
  }
  return origins;
}

class Sampler {
 public:
  Sampler(const Recipe& recipe, const TrainConfig& config, const SamplingJob& job)
      : recipe_(recipe),
        config_(config),
        job_(job),
        writer_(job),
        wanted_(job.count ? *job.count : static_cast<std::int64_t>(job.data->dataset().rows())) {}

  void from_clips(int sample_rate_hz) {
    job_.data->for_each_clip(static_cast<std::uint64_t>(wanted_), [&](std::uint64_t row, const Array& clip) {
      std::vector<Artifact> artifacts;
      for (const auto& [name, sound] : recipe_.sample(to_device(tensor_of(clip)), next_noise()))
        artifacts.push_back({.name = name, .values = sound, .sample_rate_hz = sample_rate_hz});
      add(std::move(artifacts), std::vector<Json>(1, Json{{"row", row}, {"start_s", 0}}));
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
        add(recipe_.generate({.rows = &rows, .count = rows.size}, next_noise()), origins_of(rows));
      }
    }
  }

  void without_rows() {
    const Json origin = job_.prompt ? Json{{"prompt", valid_utf8(*job_.prompt)}} : Json::object();
    while (left() > 0) {
      const std::int64_t count = std::min(config_.sample_batch_size, left());
      add(recipe_.generate({.prompt = job_.prompt, .count = count}, next_noise()),
          std::vector<Json>(static_cast<std::size_t>(count), origin));
    }
  }

  Samples finish() { return writer_.finish(recipe_); }

 private:
  std::int64_t left() const { return wanted_ - writer_.count(); }
  Noise next_noise() const { return {RandomKey(job_.seed).with("sample"), writer_.count()}; }

  void add(std::vector<Artifact> artifacts, const std::vector<Json>& origins) {
    writer_.add(std::move(artifacts), origins);
    job_.observer.progress({.task = "sampling",
                            .unit = "samples",
                            .done = static_cast<std::uint64_t>(writer_.count()),
                            .total = static_cast<std::uint64_t>(wanted_)});
  }

  const Recipe& recipe_;
  const TrainConfig& config_;
  const SamplingJob& job_;
  SampleWriter writer_;
  std::int64_t wanted_;
};

}  // namespace

Samples make_samples(const Recipe& recipe, const TrainConfig& config, const CropFormat& crops,
                     const SamplingJob& job) {
  const SampleInput needs = config.recipe->sample_input();
  if (job.prompt && needs != SampleInput::kRowsOrText)
    throw UsageError({}, "this model takes no prompt",
                     "leave out --prompt; docs/recipes/ tells what each recipe samples from");
  return computing([&] {
    const at::NoGradGuard no_grad;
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
