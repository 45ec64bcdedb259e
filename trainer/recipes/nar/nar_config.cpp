#include "shardwave/trainer/recipes/nar/nar_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/rows/row_fields.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave {
namespace {

using Integer = std::int64_t;

constexpr Bounds<Integer> kSize{1, 65'536};
constexpr Bounds<Integer> kTableRows{2, 16'777'216};

NarTransformerConfig read_model(Settings& settings) {
  NarTransformerConfig model;
  model.width = settings.number("model.width", model.width, kSize);
  model.layers = settings.number("model.layers", model.layers, {1, 1024});
  model.heads = settings.number("model.heads", model.heads, {1, 1024});
  model.head_size = settings.number("model.head_size", model.head_size, {1, 1024});
  model.feedforward = settings.number("model.feedforward", model.feedforward, kSize);
  model.text_vocabulary = settings.number("model.text_vocabulary", model.text_vocabulary, kTableRows);
  model.codebooks = settings.number("model.codebooks", model.codebooks, {2, 256});
  model.codebook_size = settings.number("model.codebook_size", model.codebook_size, kTableRows);
  model.positions = settings.number("model.positions", model.positions, kTableRows);
  model.dropout = settings.number("model.dropout", model.dropout, {0, 0.99});
  model.share_code_table = settings.flag("model.share_code_table", model.share_code_table);
  model.mask_padding = settings.flag("model.mask_padding", model.mask_padding);
  return model;
}

/// Empty, with a finding in `settings`, if it cannot be read.
std::string tokenizer_file(Settings& settings, const std::filesystem::path& path) {
  constexpr std::uint64_t kMostBytes = 1U << 28U;
  try {
    const File file = File::open_regular(path);
    std::string content(std::min(file.stamp().size, kMostBytes), '\0');
    file.read(0, std::as_writable_bytes(std::span(content)));
    return content;
  } catch (const Error& error) {
    settings.check(false, "tokenizer.model", fmt::format("names {}: {}", path.native(), error.finding()),
                   "give the path of a SentencePiece model, or unset it for a token per byte");
    return {};
  }
}

std::shared_ptr<const Tokenizer> read_tokenizer(Settings& settings) {
  const std::filesystem::path path = settings.path("tokenizer.model");
  const std::string content = path.empty() ? "" : tokenizer_file(settings, path);
  // The run's config keeps this, so the file may move but not change.
  const std::string found = path.empty() ? "bytes" : "xxh3:" + to_hex(checksum(content));
  const std::string expected = settings.text("tokenizer.identity", found);
  const std::shared_ptr<const Tokenizer> tokenizer =
      path.empty() ? byte_tokenizer() : sentencepiece_tokenizer(content);
  settings.check(tokenizer != nullptr, "tokenizer.model",
                 fmt::format("names {}, which is no SentencePiece model", path.native()),
                 "give the .model file that spm_train writes");
  settings.check(found == expected, "tokenizer.model",
                 fmt::format("gives the tokenizer {}, but tokenizer.identity is {}", found, expected),
                 "use the one that the model was trained with");
  return tokenizer ? tokenizer : byte_tokenizer();
}

TranscriptConfig read_transcripts(Settings& settings, Integer vocabulary) {
  TranscriptConfig config{.tokenizer = read_tokenizer(settings)};
  config.clean = settings.flag("tokenizer.clean", config.clean);
  config.sample_probability =
      settings.number("tokenizer.sample_probability", config.sample_probability, {0, 1});
  config.alpha = settings.number("tokenizer.alpha", config.alpha, {0, 100});

  settings.check(config.tokenizer->size() <= vocabulary, "model.text_vocabulary",
                 fmt::format("is {}, but the tokenizer has {} tokens", vocabulary, config.tokenizer->size()),
                 "raise it");
  settings.check(config.sample_probability == 0 || config.tokenizer->can_sample(),
                 "tokenizer.sample_probability",
                 "is above 0, but only a unigram model's segmentations can be sampled", "set it to 0");
  return config;
}

std::optional<LhotseCodes> read_lhotse(Settings& settings, const NarConfig& config) {
  constexpr double kEncodecRateHz = 75;
  const LhotseCodes codes{.folder = settings.path("data.codes_dir"),
                          .val_cuts = settings.path("data.val_cuts"),
                          .codes_column = config.codes_column,
                          .text_column = config.text_column,
                          .frame_rate_hz = config.frame_rate_hz.value_or(kEncodecRateHz)};
  settings.check(codes.val_cuts.empty() || !codes.folder.empty(), "data.val_cuts", "needs data.codes_dir",
                 "set that, or choose a split with data.val_split");
  settings.check(codes.val_cuts.empty() || settings.sections_in("data.sources").size() < 2, "data.val_cuts",
                 "does not say of which source",
                 "give each source a split for validation, or add those cuts as a source of weight 0");
  settings.check(codes.folder.empty() || !settings.is_given("data.root"), "data.root",
                 "has no effect beside data.codes_dir", "leave it out");
  return codes.folder.empty() ? std::nullopt : std::optional(codes);
}

std::shared_ptr<const RecipeConfig> read_config(Settings& settings) {
  settings.prefer({{"optimizer.decay_min_axes", "2"}});
  for (const char* key : {"data.seconds", "data.frames"}) {
    settings.check(!settings.is_given(key), key, "would cut the codes, but not their transcript",
                   "leave out long rows with data.max_seconds");
  }
  auto config = std::make_shared<NarConfig>();
  config->codes_column = settings.text("data.codes_column", "codec");
  config->text_column = settings.text("data.text_column", "text");
  config->frame_rate_hz = settings.optional_number<double>("data.frame_rate", {0.001, 1e6});
  config->lhotse = read_lhotse(settings, *config);
  config->where = settings.texts("data.where");
  config->min_seconds = settings.optional_number<double>("data.min_seconds", {});
  config->max_seconds = settings.optional_number<double>("data.max_seconds", {});
  config->min_prompt_frames =
      settings.number("data.min_prompt_frames", config->min_prompt_frames, {.low = 1});
  config->model = read_model(settings);
  config->transcripts = read_transcripts(settings, config->model.text_vocabulary);
  config->optimizer = read_optimizer(
      settings, {.lr = 5e-4, .grad_clip = 1, .beta1 = 0.9, .beta2 = 0.95, .eps = 1e-6, .weight_decay = 0.01});
  config->output = SampleOutput(settings);
  config->sample_prompt_frames = settings.optional_number<Integer>("sample.prompt_frames", {});
  return config;
}

}  // namespace

Tokens TranscriptConfig::tokens_of(std::string_view text, std::optional<RandomKey> key) const {
  const std::string plain = clean ? cleaned_transcript(text) : std::string(text);
  if (key && key->uniform() < sample_probability)
    return tokenizer->sampled(plain, alpha, key->with("pieces"));
  return tokenizer->best(plain);
}

std::vector<std::string> NarConfig::fixed_sections() const {
  return {"model.width",       "model.layers",           "model.heads",       "model.head_size",
          "model.feedforward", "model.text_vocabulary",  "model.codebooks",   "model.codebook_size",
          "model.positions",   "model.share_code_table", "tokenizer.identity"};
}

void NarConfig::request(LoaderOptions& options) const {
  options.columns = {codes_column, text_column};
  options.layout = Layout::kTimeFirst;
  options.dtypes[codes_column] = DType::kInt64;
  options.number_fields = {std::string(kRowFramesField)};
  // This lets a batch of a fixed size hold rows of any lengths. It cuts only rows that are refused anyway,
  // and the model never sees the padding.
  if (!options.global_batch_seconds && !options.batch_seconds) options.frames = model.positions;
  options.whole_columns = {text_column};
}

void NarConfig::check(const CropFormat& crops) const {
  if (!crops.columns.contains(codes_column))
    throw UsageError({}, fmt::format("the column '{}' holds no codes", codes_column),
                     "change data.codes_column");
  // What `encode` has stored comes coarsest first, so the first few codebooks make sense by themselves.
  if (!maker_of(crops, codes_column) || width_of(crops.columns.at(codes_column)) < model.codebooks)
    check_width(crops, codes_column, model.codebooks, "model.codebooks");
  if (frame_rate_hz) check_rate(crops, codes_column, *frame_rate_hz, "data.frame_rate");
  const std::optional<double> own_rate_hz = crops.columns.at(codes_column).rate_hz;
  output.of(maker_of(crops, codes_column))
      .check_codes(model.codebooks, model.codebook_size, own_rate_hz ? own_rate_hz : frame_rate_hz);
}

void NarConfig::check_source(const SourceSpec& located, const Dataset& split) const {
  vocabulary().check(split);
  const auto& codes = split.arrays(codes_column);
  const auto* texts = split.column(text_column).as_text();
  if (texts == nullptr) {
    throw UsageError({.file = split.source()}, fmt::format("the column '{}' holds no text", text_column),
                     "change data.text_column");
  }
  if (lhotse) lhotse->check_rate(split);
  std::vector<std::string> conditions = located.where;
  conditions.insert(conditions.end(), where.begin(), where.end());
  const RowFilter filter(conditions, split.metas(), split.has_old_reading());
  const std::optional<Rate> rate = codes.summary().rate;
  for_spread_rows(split, kRowsChecked, [&](std::uint64_t row) {
    if (!filter.keeps(row)) return;
    const Integer frames = codes.shape(row, local_storage()).at(codes.summary().time_axis);
    const double seconds = rate ? static_cast<double>(frames) / rate->hz() : NAN;
    if (seconds < min_seconds.value_or(0) || seconds > max_seconds.value_or(HUGE_VAL)) return;
    const Integer tokens = std::ssize(transcripts.tokens_of(texts->read(row, local_storage()), {}));
    if (const std::optional<DataError> fault = misfit(split.metas().place(row), tokens, frames))
      throw UsageError(fault->place(), fault->finding(), fault->remedy());
  });
}

std::optional<DataError> NarConfig::misfit(const Place& place, Integer tokens, Integer frames) const {
  // Each part ends with a mark.
  if (std::max(tokens, frames) < model.positions) return std::nullopt;
  return DataError(place,
                   fmt::format("has {} tokens of text and {} frames, but model.positions is {}", tokens,
                               frames, model.positions),
                   "it must be above both: raise it, or leave out long rows with data.max_seconds");
}

RecipeKind nar_recipe() { return {.name = "nar", .read = read_config}; }

}  // namespace shardwave
