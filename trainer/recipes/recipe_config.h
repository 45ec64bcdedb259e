#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace shardwave {

class Recipe;
class Settings;

/// What every training crop looks like.
struct CropFormat {
  int sample_rate_hz = 0;
  int channels = 0;
  std::int64_t frames = 0;
};

/// A recipe's settings, which can be read and checked without building its networks.
class RecipeConfig {
 public:
  virtual ~RecipeConfig() = default;

  /// The config sections that give the weights their shapes, and so cannot change on resume.
  virtual std::vector<std::string> fixed_sections() const = 0;
  /// Throws UsageError if the recipe cannot train on such crops.
  virtual void check(const CropFormat& crops) const = 0;
  /// Declares the parameters, and leaves it to the loop to fill them.
  virtual std::unique_ptr<Recipe> build(const CropFormat& crops) const = 0;
};

/// Reads the key `recipe` and that recipe's sections. Null only if settings.finish() is going to throw.
std::shared_ptr<const RecipeConfig> read_recipe(Settings& settings);

}  // namespace shardwave
