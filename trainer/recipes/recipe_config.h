#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/options/source_spec.h"

namespace shardwave {

class Dataset;
class Recipe;
class Settings;
struct LoaderOptions;

/// An array column as it is stored, before the loader crops it or changes its layout and type.
struct ColumnFormat {
  /// Of one row, with -1 for a length in which rows differ.
  Shape shape;
  int time_axis = 0;
  /// Frames per second.
  std::optional<double> rate_hz;
  std::string made_by;
};

/// What every training crop looks like. Checkpoints record it, so a model can be rebuilt without its data.
struct CropFormat {
  /// These three describe the audio, and are 0 where the recipe reads none.
  int sample_rate_hz = 0;
  int channels = 0;
  std::int64_t frames = 0;
  /// The arrays that the recipe asked for.
  std::map<std::string, ColumnFormat> columns;
  /// `data.seconds` and `data.frames`. With neither, rows come whole.
  std::optional<double> seconds;
  std::optional<std::int64_t> column_frames;
};

/// What a recipe makes its samples from.
enum class SampleInput : std::uint8_t {
  kClips,       ///< The openings of long held-out clips, through Recipe::sample. The others use generate.
  kRows,        ///< Held-out rows, as they come in training.
  kRowsOrText,  ///< Or the user's prompt.
  kNothing,
};

/// A recipe's settings, which can be read and checked without building its networks.
class RecipeConfig {
 public:
  virtual ~RecipeConfig() = default;

  /// The config sections and keys that give the weights their shapes or meaning, and so cannot change.
  virtual std::vector<std::string> fixed_sections() const = 0;
  /// Where the split `source.open.split` of a source lies. For a recipe whose own keys say where its columns
  /// are.
  virtual SourceSpec locate(SourceSpec source) const { return source; }
  /// Sets the columns, with their layout and types, and the fields. The first column measures throughput.
  /// `options` come with the `data` section filled in, and with "audio" as the only column.
  virtual void request(LoaderOptions& /*options*/) const {}
  /// Before the loader looks for them: throws UsageError, with the key to set, for what a split lacks.
  virtual void check_columns(const Dataset& /*split*/) const {}
  /// Throws UsageError, with both values, if the recipe cannot train on such crops.
  virtual void check(const CropFormat& crops) const = 0;
  /// For what only the values show, such as a token beyond the vocabulary. Called for each split in use.
  virtual void check_values(const Dataset& /*split*/) const {}
  /// The same for what depends on where the split lies, or on the conditions of its source.
  virtual void check_source(const SourceSpec& /*located*/, const Dataset& /*split*/) const {}
  /// Declares the parameters, and leaves it to the loop to fill them.
  virtual std::unique_ptr<Recipe> build(const CropFormat& crops) const = 0;

  virtual SampleInput sample_input() const { return SampleInput::kClips; }
};

/// The folder recipes/<name>/ defines `RecipeKind <name>_recipe()` in its <name>_config.cpp.
struct RecipeKind {
  /// The value of the key `recipe`.
  const char* name = nullptr;
  /// Called before the loop reads its own keys, so it may give them defaults with Settings::prefer.
  std::shared_ptr<const RecipeConfig> (*read)(Settings&) = nullptr;
  /// Optional, for a config file in another trainer's layout, which has no key `recipe`. Returns our keys by
  /// their dotted names, or null if `document` is not of that kind. Throws UsageError for a part that we
  /// lack.
  Json (*translate)(const Json& document, const std::filesystem::path& file) = nullptr;
};

/// Generated from the list in trainer/CMakeLists.txt.
const std::vector<RecipeKind>& recipe_kinds();

/// Reads the key `recipe` and that recipe's sections. Null only if settings.finish() is going to throw.
std::shared_ptr<const RecipeConfig> read_recipe(Settings& settings);

}  // namespace shardwave
