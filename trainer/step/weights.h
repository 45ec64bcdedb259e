#pragma once

#include <filesystem>
#include <map>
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
};

/// Reads safetensors or a PyTorch file, of which nothing is executed.
WeightsFile read_weights(const std::filesystem::path& path);
WeightsFile read_weights(const SafetensorsFile& stored);

struct WeightsMatch {
  /// The part of the file that was used, such as "state_dict.".
  std::string prefix;
  std::size_t loaded = 0;
  /// A finding for each tensor that is missing, left over or of another shape.
  std::vector<std::string> skipped;
};

/// Copies what fits into `parameters`, from the part of the file where most fits, or from below `key`.
/// It sees through the wrappers of DDP and torch.compile and all three spellings of weight norm.
WeightsMatch load_weights(const WeightsFile& file, const Parameters& parameters,
                          const std::function<void(NamedTensors&)>& adapt = {}, const std::string& key = "");

/// Throws DataError, naming the first few, if anything was skipped.
void require_all(const WeightsMatch& match, const std::filesystem::path& file, const std::string& remedy);

/// The AdamW state that PyTorch saved in `file` beside the weights of `match`, under our names. Throws
/// DataError if there is none that can be assigned.
NamedTensors pytorch_optimizer_state(const WeightsFile& file, const WeightsMatch& match,
                                     const Parameters& parameters);

/// With each pair of `weight_g` and `weight_v` as the `weight` that they stand for.
NamedArrays without_weight_norm(NamedArrays arrays);

}  // namespace shardwave
