#include "shardwave/trainer/coding/encode.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/options/given_options.h"
#include "shardwave/sharder/add_column.h"
#include "shardwave/sharder/source/source_state.h"
#include "shardwave/trainer/coding/decode.h"
#include "shardwave/trainer/coding/kmeans.h"
#include "shardwave/trainer/coding/rows.h"
#include "shardwave/trainer/coding/semantic_features.h"
#include "shardwave/trainer/coding/trained_codec.h"
#include "shardwave/trainer/config/limits.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/infer/trained_model.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/step/computing.h"

namespace shardwave {
namespace {

/// Tokens are stored in 16 bits.
constexpr std::int64_t kMostClusters = 65'536;

enum class Kind : std::uint8_t { kVae, kMean, kStd, kCodec, kSemantic };

struct Wanted {
  std::string name;
  Kind kind = Kind::kVae;
};

Wanted parse_column(const std::string& text) {
  const std::vector<std::string> kinds{"vae", "mean", "std", "codec", "semantic"};
  const std::size_t sign = text.find('=');
  const std::string kind = sign == std::string::npos ? text : text.substr(sign + 1);
  const auto found = std::ranges::find(kinds, kind);
  if (found == kinds.end())
    throw UsageError({}, fmt::format("{} cannot make '{}'", option("columns"), kind), suggest(kind, kinds));
  return {.name = text.substr(0, sign), .kind = static_cast<Kind>(found - kinds.begin())};
}

void check_options(EncodeOptions all) {
  const auto table_of = [](EncodeOptions& some) { return options_of(some) + options_of(some.semantic); };
  EncodeOptions defaults;
  GivenOptions(table_of(all), to_json(table_of(defaults))).one_at_most({"semantic", "centroids"});
  if (all.dtype != DType::kFloat16 && all.dtype != DType::kFloat32)
    throw UsageError({}, fmt::format("{} cannot be {}", option("dtype"), name_of(all.dtype)),
                     "use float16 or float32");
  const SemanticOptions& options = all.semantic;
  if (options.fit_frames && (!options.clusters || options.fit_frames < options.clusters))
    throw UsageError({}, fmt::format("{} needs {} K", option("fit_frames"), option("semantic")),
                     "give at least as many frames as clusters");
  if (!options.is_asked_for() && (options.column || options.rate))
    throw UsageError(
        {}, fmt::format("{} and {} are for semantic tokens", option("features"), option("semantic_rate")),
        fmt::format("add {} K", option("semantic")));
}

at::Tensor read_centroids(const std::filesystem::path& file, std::int64_t width) {
  const Array stored = ArrayFile(open_file(file)).read();
  const Shape& shape = stored.shape();
  if (shape.size() != 2 || shape[0] < 1 || shape[0] > kMostClusters || !is_floating(stored.dtype()) ||
      !all_finite(stored)) {
    throw DataError(
        {.file = file}, "does not hold centroids",
        fmt::format("save finite floats of (clusters, width), at most {} of them", kMostClusters));
  }
  if (shape[1] != width) {
    throw UsageError({.file = file},
                     fmt::format("holds centroids of {} values, but the features have {}", shape[1], width),
                     fmt::format("pass the {} that they were fitted on", option("features")));
  }
  return tensor_of(cast(stored, DType::kFloat32));
}

Rate rate_of(const TrainedCodec& codec) {
  const std::int64_t common = std::gcd(codec.sample_rate_hz(), codec.hop());
  return {.frames = codec.sample_rate_hz() / common, .seconds = codec.hop() / common};
}

/// Turns rows into the wanted columns.
class Encoder {
 public:
  Encoder(const std::string& source, const std::filesystem::path& out, const EncodeOptions& options)
      : options_(options) {
    for (const std::filesystem::path& path : options.codecs) open_codec(path);
    choose_arithmetic(out);
    choose_columns();
    splits_ = open_splits(source, options.source);
    for (const Dataset& split : splits_) check_split(split);
    if (!options.semantic.centroids.empty()) use_centroids(options.semantic.centroids);
  }

  std::vector<NewColumn> columns() const {
    const std::string vae = vae_ ? to_hex(vae_->fingerprint()) : "";
    std::vector<NewColumn> columns;
    for (const auto& [name, kind] : wanted_) {
      if (kind == Kind::kSemantic) {
        columns.push_back({.name = name, .made_by = semantic_origin(), .rate = features_->rate()});
      } else if (kind == Kind::kCodec) {
        columns.push_back({.name = name,
                           .made_by = fmt::format("codes of the codec {}{}", to_hex(rvq_->fingerprint()),
                                                  arithmetic_.suffix()),
                           .rate = rate_of(*rvq_)});
      } else {
        const std::string what = kind == Kind::kVae    ? fmt::format("draws with seed {}", options_.seed)
                                 : kind == Kind::kMean ? "means"
                                                       : "deviations";
        columns.push_back({.name = name,
                           .made_by = fmt::format("{} {} of the codec {}{}", name_of(options_.dtype), what,
                                                  vae, arithmetic_.suffix()),
                           .rate = rate_of(*vae_)});
      }
    }
    return columns;
  }

  /// Enough parts for many ranks, but not so many that the files are tiny. It must not depend on the ranks.
  std::uint64_t usual_shard_rows() const {
    constexpr double kParts = 256;
    constexpr double kFewestSeconds = 120;
    constexpr double kFewestRowsOfFeatures = 64;
    const Dataset& split = training_set();
    const auto rows = static_cast<double>(split.rows());
    const double fewest = reads_audio()
                              ? kFewestSeconds * rows / std::max(1e-3, split.audio().summary().seconds)
                              : kFewestRowsOfFeatures;
    return static_cast<std::uint64_t>(std::clamp(std::max(rows / kParts, fewest), 1.0, 4096.0));
  }

  /// As a .npy file.
  std::string make_centroids() const {
    const Array centroids = array_of(options_.semantic.clusters ? fit() : centroids_);
    return npy_header(centroids.dtype(), centroids.shape()) + std::string(text_of(centroids.bytes()));
  }

  void use_centroids(const std::filesystem::path& file) {
    centroids_ = read_centroids(file, features_->width());
  }

  std::vector<Array> encode_row(const Dataset& split, std::uint64_t row) const {
    TrainedCodec::Posterior posterior;
    if (vae_) {
      const ClipReader clip(split.audio(), row, vae_->sample_rate_hz(), vae_->channels());
      posterior = vae_->encode(clip.samples(), clip);
    }
    std::vector<Array> values;
    for (const Wanted& column : wanted_) {
      if (column.kind == Kind::kSemantic) {
        values.push_back(as_tokens(nearest_centroids(features_->of_row(split, row), centroids_)));
      } else if (column.kind == Kind::kCodec) {
        const ClipReader clip(split.audio(), row, rvq_->sample_rate_hz(), rvq_->channels());
        values.push_back(as_tokens(rvq_->encode_codes(clip.samples(), clip)[0].t()));
      } else {
        values.push_back(latents(column.kind, posterior, split, row));
      }
    }
    return values;
  }

  bool reads_audio() const { return vae_ || rvq_ || !options_.semantic.column; }

 private:
  static Array as_tokens(const at::Tensor& tokens) {
    return cast(array_of(tokens.cpu().contiguous()), DType::kUInt16);
  }

  Array latents(Kind kind, const TrainedCodec::Posterior& posterior, const Dataset& split,
                std::uint64_t row) const {
    const at::Tensor deviation = posterior.deviation.transpose(1, 2);
    at::Tensor values = kind == Kind::kStd ? deviation : posterior.mean.transpose(1, 2);
    if (kind == Kind::kVae) {
      const Noise noise(RandomKey(options_.seed).with("encode").with(split.split()),
                        static_cast<std::int64_t>(row));
      values = at::addcmul(values, deviation, noise.normal("latent", values));
    }
    Array stored = cast(array_of(values[0].cpu().contiguous()), options_.dtype);
    if (!all_finite(stored)) {
      throw DataError(
          {.file = split.source(), .row = row},
          fmt::format("its latents are not finite in {}", name_of(options_.dtype)),
          "check the level of the audio and the codec's weights, or pass " + option("dtype", "float32"));
    }
    return stored;
  }

  void open_codec(const std::filesystem::path& path) {
    // The observer hears of a damaged checkpoint that was passed over.
    const TrainedCodec opened =
        is_published_codec(path) ? TrainedCodec(path)
                                 : TrainedCodec(TrainedModel(path, {.observer = options_.source.observer}));
    const TrainedCodec codec =
        opened.with_chunks_of(options_.chunk_seconds.value_or(TrainedCodec::kUsualChunkSeconds));
    codec.require_encoder();
    std::optional<TrainedCodec>& place = codec.codebooks() > 0 ? rvq_ : vae_;
    if (place) {
      throw UsageError({.file = path}, "is the second codec with that kind of bottleneck",
                       "run `encode` again on its own output, with " + option("columns", "NAME=KIND"));
    }
    place = codec;
  }

  Arithmetic usual_arithmetic() const {
    if (model_device().is_cpu() || (!vae_ && !rvq_)) return {};
    const Precision own = (vae_ ? vae_ : rvq_)->gpu_precision();
    return {.precision = !rvq_ || rvq_->gpu_precision() == own ? own : Precision::kFloat32, .tf32 = true};
  }

  void choose_arithmetic(const std::filesystem::path& out) {
    arithmetic_ =
        options_.arithmetic.value_or(Arithmetic::recorded_in(makers_in(out)).value_or(usual_arithmetic()));
    // Some CPUs have TF32 too, but semantic tokens are to be the same everywhere.
    if (model_device().is_cuda()) at::globalContext().setAllowTF32CuBLAS(arithmetic_.tf32);
    at::globalContext().setAllowTF32CuDNN(arithmetic_.tf32);
    if (vae_) vae_ = vae_->encoding_in(arithmetic_.precision);
    if (rvq_) rvq_ = rvq_->encoding_in(arithmetic_.precision);
  }

  void choose_columns() {
    const bool has_semantic = options_.semantic.is_asked_for();
    std::ranges::transform(options_.columns, std::back_inserter(wanted_), parse_column);
    if (options_.columns.empty()) {
      if (vae_) wanted_.push_back(parse_column("vae"));
      if (rvq_) wanted_.push_back(parse_column("codec"));
      if (has_semantic) wanted_.push_back(parse_column("semantic"));
    }
    if (wanted_.empty())
      throw UsageError({}, "there is nothing to encode with",
                       fmt::format("add {} RUN or {} K", option("codec"), option("semantic")));
    require_match(Kind::kVae, Kind::kStd, vae_.has_value(),
                  fmt::format("a {} with a VAE bottleneck", option("codec")));
    require_match(Kind::kCodec, Kind::kCodec, rvq_.has_value(),
                  fmt::format("a {} with an RVQ bottleneck", option("codec")));
    require_match(Kind::kSemantic, Kind::kSemantic, has_semantic,
                  fmt::format("{} K or {} FILE", option("semantic"), option("centroids")));
  }

  /// The kinds from `first` to `last` are wanted just if their `maker` was given.
  void require_match(Kind first, Kind last, bool is_given, std::string_view maker) const {
    const auto found = std::ranges::find_if(
        wanted_, [&](const Wanted& column) { return column.kind >= first && column.kind <= last; });
    if (found != wanted_.end() && !is_given)
      throw UsageError({}, fmt::format("the column '{}' needs {}", found->name, maker),
                       "add one, or change " + option("columns"));
    if (found == wanted_.end() && is_given)
      throw UsageError({}, fmt::format("none of {} uses {}", option("columns"), maker),
                       "add one, or leave that out");
  }

  void check_split(const Dataset& split) {
    if (reads_audio()) split.audio().require_readable();
    if (!options_.semantic.is_asked_for()) return;
    const SemanticFeatures own(split, options_.semantic.column, options_.semantic.rate);
    if (!features_) features_ = own;
    const auto form = [](const SemanticFeatures& features) {
      return std::pair(features.width(), features.rate().value_or(Rate{}).hz());
    };
    if (form(own) != form(*features_)) {
      throw UsageError(
          {.file = split.source()},
          fmt::format("the features of the split '{}' have another width or rate", split.split()),
          "make them alike in all splits");
    }
  }

  const Dataset& training_set() const {
    const auto found = std::ranges::find(splits_, "train", &Dataset::split);
    return found == splits_.end() ? splits_.front() : *found;
  }

  std::int64_t fit_frames() const {
    return options_.semantic.fit_frames.value_or(
        std::max<std::int64_t>(100'000, 100 * *options_.semantic.clusters));
  }

  std::string semantic_origin() const {
    const SemanticOptions& semantic = options_.semantic;
    const std::string features = semantic.column ? fmt::format("'{}'", *semantic.column) : "MFCCs";
    if (!semantic.clusters)
      return fmt::format("centroids {} over {}", to_hex(checksum(array_of(centroids_).bytes())), features);
    return fmt::format("{} centroids over {}, fitted on up to {} frames with seed {}", *semantic.clusters,
                       features, fit_frames(), options_.seed);
  }

  at::Tensor fit() const {
    const RandomKey key = RandomKey(options_.seed).with("centroids");
    const std::int64_t clusters = *options_.semantic.clusters;
    const at::Tensor points = features_->sample(training_set(), fit_frames(), key, options_.source.observer);
    if (points.size(0) < clusters) {
      throw UsageError({.file = training_set().source()},
                       fmt::format("gives {} frames for {} clusters", points.size(0), clusters),
                       fmt::format("lower {}, or use more data", option("semantic")));
    }
    return fit_centroids(points, clusters, key, options_.source.observer);
  }

  const EncodeOptions& options_;
  std::vector<Dataset> splits_;
  std::vector<Wanted> wanted_;
  std::optional<TrainedCodec> vae_;
  std::optional<TrainedCodec> rvq_;
  std::optional<SemanticFeatures> features_;
  Arithmetic arithmetic_;
  at::Tensor centroids_;
};

std::uint64_t write_columns(const std::string& source, const std::filesystem::path& out,
                            const EncodeOptions& options) {
  Encoder encoder(source, out, options);
  AddColumnsOptions adding{.source = options.source,
                           .columns = encoder.columns(),
                           .batch_rows = 1,
                           .shard_rows = options.shard_rows.value_or(encoder.usual_shard_rows()),
                           .task = options.task};
  if (encoder.reads_audio()) adding.made_from.emplace_back("audio");
  if (options.semantic.column) adding.made_from.push_back(*options.semantic.column);
  if (options.semantic.is_asked_for()) {
    adding.shared_file = {.name = kCentroidsName,
                          .make = [&] { return encoder.make_centroids(); },
                          .use = [&](const std::filesystem::path& file) { encoder.use_centroids(file); }};
  }
  return add_columns(source, out, adding,
                     [&](const Dataset& split, std::uint64_t row, std::uint64_t /*count*/) {
                       return std::vector<std::vector<Array>>{
                           naming_row(row, [&] { return encoder.encode_row(split, row); })};
                     });
}

}  // namespace

OptionTable options_of(SemanticOptions& options) {
  return {{options.clusters, "semantic", "Fit so many centroids by k-means", {2, kMostClusters}},
          {options.centroids, "centroids", "Or use these, such as an earlier OUT/centroids.npy"},
          {options.column, "features", "Cluster this column (default: MFCCs of the audio)"},
          {options.fit_frames, "fit_frames", "Fit on so many (default: 100 a cluster, at least 100000)"}};
}

OptionTable options_of(EncodeOptions& options) {
  return {{options.codecs,
           "codec",
           "A run, checkpoint or export, or a file from descript-audio-codec; one VAE, one RVQ",
           {.is_repeated = true}},
          {options.columns, "columns",
           "Of vae, mean, std, codec and semantic, or NAME=one (default: all but mean, std)"},
          {options.seed, "seed", "For the draws in vae, and for k-means"},
          {options.chunk_seconds, "chunk_seconds", "Encode so much at a time (default: 10)"},
          {options.shard_rows, "shard_rows", "Rows in a part, the unit of resuming and sharing"},
          {options.threads, "threads", "Of each rank (default: its share of the CPUs)", {1, kMaxThreads}}};
}

std::uint64_t encode(const std::string& source, const std::filesystem::path& out,
                     const EncodeOptions& options) {
  check_options(options);
  if (options.threads) at::set_num_threads(*options.threads);
  return computing([&] { return write_columns(source, out, options); },
                   fmt::format("lower {} or {}, or use fewer ranks on a machine", option("chunk_seconds"),
                               option("fit_frames")));
}

}  // namespace shardwave
