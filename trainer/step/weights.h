#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/trainer/checkpoint/safetensors.h"
#include "shardwave/trainer/recipes/recipe.h"

// Weights from elsewhere, by their names.
namespace shardwave {

struct WeightsFile {
  std::filesystem::path path;
  /// In a .pt, a name is the keys that lead to the tensor, joined by dots.
  NamedTensors tensors;
  /// The names, as the file orders them.
  std::vector<std::string> order;
  /// Of safetensors, or the plain values of a .pt, as text.
  std::map<std::string, std::string> metadata;

  /// A plain number, or a tensor of one.
  std::optional<double> number(const std::string& name) const;
};

/// Without the wrappers of DDP and torch.compile, and with our spelling of weight norm.
std::string plain_name(const std::string& stored);

/// Reads safetensors or a PyTorch file, of which nothing is executed.
WeightsFile read_weights(const std::filesystem::path& path);
WeightsFile read_weights(const SafetensorsFile& stored);

struct WeightsMatch {
  /// The part of the file that was used, such as "state_dict.".
  std::string prefix;
  std::size_t loaded = 0;
  /// The name in the file of each tensor that was loaded as it stands there.
  std::map<std::string, std::string> stored_names;
  /// A finding for each tensor that is missing or of another shape, and then for each of those `left_over`.
  std::vector<std::string> skipped;
  std::size_t left_over = 0;
};

/// Copies what fits into `parameters`, from the part of the file where most fits, or from below `key`.
/// It sees through the wrappers of DDP and torch.compile and all three spellings of weight norm.
WeightsMatch load_weights(const WeightsFile& file, const Parameters& parameters,
                          const std::function<void(NamedTensors&)>& adapt = {}, const std::string& key = "");

/// Throws DataError, naming the first few of both sorts, if anything was skipped.
void require_all(const WeightsMatch& match, const std::filesystem::path& file, const std::string& remedy);

/// With each pair of `weight_g` and `weight_v` as the `weight` that they stand for.
NamedArrays without_weight_norm(NamedArrays arrays);

}  // namespace shardwave
