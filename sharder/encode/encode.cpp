#include "shardwave/sharder/encode/encode.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "shardwave/dataio/core/tbb_use.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/sharder/encode/column_maker.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

enum class MadeWith : std::uint8_t { kVae, kRvq, kSemantic, kTokens, kPooled };

struct ColumnKind {
  const char* name;
  MadeWith maker;
};

constexpr auto kColumnKinds = std::to_array<ColumnKind>({{"vae", MadeWith::kVae},
                                                         {"mean", MadeWith::kVae},
                                                         {"std", MadeWith::kVae},
                                                         {"codec", MadeWith::kRvq},
                                                         {"semantic", MadeWith::kSemantic},
                                                         {"features", MadeWith::kSemantic},
                                                         {kTextFeaturesKind, MadeWith::kTokens},
                                                         {kPooledTextKind, MadeWith::kPooled}});

struct WantedColumn {
  std::string name;
  std::string kind;
  MadeWith maker;
};

WantedColumn parse_column(const std::string& text) {
  const std::size_t sign = text.find('=');
  const std::string kind = sign == std::string::npos ? text : text.substr(sign + 1);
  std::vector<std::string> known;
  for (const auto& [name, maker] : kColumnKinds) {
    if (known.emplace_back(name) == kind) return {text.substr(0, sign), kind, maker};
  }
  throw UsageError({}, fmt::format("{} cannot make '{}'", option("columns"), kind), suggest(kind, known));
}

/// Turns rows into the wanted columns.
class Encoder {
 public:
  Encoder(const OpenOwnCodec& open_own, const std::string& source, const std::filesystem::path& out,
          const EncodeOptions& options)
      : options_(options), context_{.options = options, .earlier_makers = makers_in(out)} {
    // The quick checks come before the models, which take long to open.
    std::ranges::transform(options.columns, std::back_inserter(wanted_), parse_column);
    const bool has_features = options.semantic.is_asked_for() || options.semantic.model;
    if (options.codecs.empty() && options.text_encoders.empty() && !has_features) {
      throw UsageError({}, "there is nothing to encode with",
                       fmt::format("add {}, {}, {} or {} K", option("codec"), option("text_encoder"),
                                   option("feature_model"), option("semantic")));
    }
    context_.splits = open_splits(source, options.source);
    const Arithmetic usual = open_codecs(open_own);
    if (has_features) makers_[MadeWith::kSemantic] = semantic_maker(context_);
    open_text_encoders();
    choose_columns();
    for (const Dataset& split : context_.splits) {
      if (reads_audio()) split.audio().require_readable();
    }
    context_.running = {.device = has_python_ ? python_device(options.device) : "cpu",
                        .threads = options.threads.value_or(available_cpus()),
                        .arithmetic = options.arithmetic.value_or(
                            Arithmetic::recorded_in(context_.earlier_makers).value_or(usual)),
                        .chunk_seconds = options.chunk_seconds.value_or(Running().chunk_seconds)};
  }

  AddColumnsOptions plan() const {
    constexpr std::uint64_t kRowsForPython = 16;
    AddColumnsOptions adding{.source = options_.source,
                             .batch_rows = has_python_ ? kRowsForPython : 1,
                             .shard_rows = options_.shard_rows.value_or(usual_shard_rows()),
                             .task = options_.task,
                             .made_from = inputs()};
    for (const WantedColumn& column : wanted_)
      adding.columns.emplace_back(makers_.at(column.maker)->describe(column.kind)).name = column.name;
    if (makers_.contains(MadeWith::kSemantic))
      adding.shared_file = makers_.at(MadeWith::kSemantic)->shared_file();
    return adding;
  }

  std::vector<std::vector<Array>> encode(const Dataset& split, std::uint64_t first,
                                         std::uint64_t count) const {
    std::vector<std::uint64_t> rows(count);
    std::iota(rows.begin(), rows.end(), first);
    ColumnMaker::Values made;
    for (const auto& [with, maker] : makers_) made.merge(maker->make(split, rows, kinds_from(with)));
    std::vector<std::vector<Array>> values(count);
    for (std::size_t i = 0; i < count; ++i) {
      for (const WantedColumn& column : wanted_) values[i].push_back(made.at(column.kind).at(i));
    }
    return values;
  }

 private:
  /// Returns the arithmetic that they all ask for.
  Arithmetic open_codecs(const OpenOwnCodec& open_own) {
    std::optional<Arithmetic> usual;
    for (const std::filesystem::path& path : options_.codecs) {
      const ModelName name{.text = path};
      const bool is_pretrained = name.is_pretrained();
      has_python_ = has_python_ || is_pretrained;
      const std::shared_ptr<const RowCodec> codec =
          is_pretrained ? pretrained_row_codec(name) : open_own(path);
      std::unique_ptr<ColumnMaker>& place =
          makers_[codec->form().codebooks > 0 ? MadeWith::kRvq : MadeWith::kVae];
      if (place) {
        throw UsageError({.file = path}, "is the second codec with that kind of bottleneck",
                         "run `encode` again on its own output, with " + option("columns", "NAME=KIND"));
      }
      place = codec_maker(codec, context_);
      const Arithmetic own = codec->usual_arithmetic();
      usual = usual && usual->precision != own.precision ? Arithmetic{.tf32 = usual->tf32 && own.tf32} : own;
    }
    if (options_.codebooks && !makers_.contains(MadeWith::kRvq))
      throw UsageError({}, fmt::format("{} needs {}", option("codebooks"), needs_of("codec")),
                       "add one, or leave it out");
    return has_python_ ? Arithmetic() : usual.value_or(Arithmetic());
  }

  void open_text_encoders() {
    std::vector<TextEncoder> opened;
    opened.reserve(options_.text_encoders.size());
    for (const std::string& name : options_.text_encoders) opened.emplace_back(ModelName{.text = name});
    const TextEncoders encoders(opened);
    // CLAP by itself gives both kinds, of which one is enough.
    const auto is_spare = [&](MadeWith with) {
      return opened.size() == 1 && encoders.of_tokens && encoders.of_pooled && !wanted_.empty() &&
             kinds_from(with).empty();
    };
    if (encoders.of_tokens && !is_spare(MadeWith::kTokens))
      makers_[MadeWith::kTokens] = text_maker(*encoders.of_tokens, kTextFeaturesKind, context_);
    if (encoders.of_pooled && (!is_spare(MadeWith::kPooled) || is_spare(MadeWith::kTokens)))
      makers_[MadeWith::kPooled] = text_maker(*encoders.of_pooled, kPooledTextKind, context_);
  }

  static std::string needs_of(const std::string& kind) {
    if (kind == "codec") return fmt::format("a {} with an RVQ bottleneck", option("codec"));
    if (kind == "semantic") return fmt::format("{} K or {} FILE", option("semantic"), option("centroids"));
    if (kind == "features") return fmt::format("a {}", option("feature_model"));
    if (kind == kTextFeaturesKind) return fmt::format("a {} such as T5", option("text_encoder"));
    if (kind == kPooledTextKind) return fmt::format("a {} such as CLAP", option("text_encoder"));
    return fmt::format("a {} with a VAE bottleneck", option("codec"));
  }

  /// Each maker that was given has to be used, and each column needs its maker.
  void choose_columns() {
    for (const auto& [with, maker] : makers_) {
      const std::string usual = maker->usual_kind();
      if (options_.columns.empty()) wanted_.push_back(parse_column(usual));
      const std::vector<std::string> kinds = kinds_from(with);
      if (!kinds.empty() && (usual != "semantic" || std::ranges::count(kinds, usual) > 0)) continue;
      throw UsageError({}, fmt::format("none of {} uses {}", option("columns"), needs_of(usual)),
                       fmt::format("add '{}' to them, or leave that out", usual));
    }
    for (const WantedColumn& column : wanted_) {
      const bool lacks_part = (column.kind == "semantic" && !options_.semantic.is_asked_for()) ||
                              (column.kind == "features" && !options_.semantic.model);
      if (makers_.contains(column.maker) && !lacks_part) continue;
      throw UsageError({}, fmt::format("the column '{}' needs {}", column.name, needs_of(column.kind)),
                       "add one, or change " + option("columns"));
    }
  }

  std::vector<std::string> kinds_from(MadeWith with) const {
    std::vector<std::string> kinds;
    for (const WantedColumn& column : wanted_) {
      if (column.maker == with && std::ranges::count(kinds, column.kind) == 0) kinds.push_back(column.kind);
    }
    return kinds;
  }

  std::vector<std::string> inputs() const {
    std::vector<std::string> names;
    for (const auto& [with, maker] : makers_) {
      if (std::ranges::count(names, maker->input()) == 0) names.push_back(maker->input());
    }
    return names;
  }

  bool reads_audio() const { return std::ranges::count(inputs(), "audio") > 0; }

  /// Enough parts for many ranks, but not so many that the files are tiny. It must not depend on the ranks.
  std::uint64_t usual_shard_rows() const {
    constexpr double kParts = 256;
    constexpr double kFewestSeconds = 120;
    constexpr double kFewestRowsOfFeatures = 64;
    const Dataset& split = context_.training_set();
    const auto rows = static_cast<double>(split.rows());
    const double fewest = reads_audio()
                              ? kFewestSeconds * rows / std::max(1e-3, split.audio().summary().seconds)
                              : kFewestRowsOfFeatures;
    return static_cast<std::uint64_t>(std::clamp(std::max(rows / kParts, fewest), 1.0, 4096.0));
  }

  const EncodeOptions& options_;
  EncodeContext context_;
  bool has_python_ = !options_.text_encoders.empty() || options_.semantic.model;
  std::vector<WantedColumn> wanted_;
  std::map<MadeWith, std::unique_ptr<ColumnMaker>> makers_;
};

}  // namespace

std::uint64_t encode_with(const OpenOwnCodec& open_own, const std::string& source,
                          const std::filesystem::path& out, const EncodeOptions& options) {
  check(options);
  const Encoder encoder(open_own, source, out, options);
  return run_on_threads(std::min(options.threads.value_or(available_cpus()), available_cpus()), [&] {
    return add_columns(source, out, encoder.plan(), std::bind_front(&Encoder::encode, &encoder));
  });
}

}  // namespace shardwave
