#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/trainer/nn/parameters.h"

namespace shardwave {

/// What this rank holds of a named tensor.
struct TensorShare {
  std::string name;
  /// Of the whole tensor.
  Shape shape;
  /// All of it, or with `is_cut` a run of its flattened values, which may be empty.
  at::Tensor values;
  bool is_cut = false;
  std::int64_t first = 0;

  static TensorShare whole(std::string name, const at::Tensor& tensor) {
    return {.name = std::move(name), .shape = tensor.sizes().vec(), .values = tensor};
  }

  /// The same place in another tensor of this shape.
  TensorShare with(at::Tensor other, const char* suffix = "") const {
    return {
        .name = name + suffix, .shape = shape, .values = std::move(other), .is_cut = is_cut, .first = first};
  }

  at::Tensor part_of(const at::Tensor& tensor) const {
    return is_cut ? tensor.flatten().narrow(0, first, values.numel()) : tensor;
  }
};

using Shares = std::vector<TensorShare>;

/// The trained tensors, each as a whole.
inline Shares whole_shares(const Parameters& parameters) {
  Shares shares;
  for (std::size_t i = 0; i < parameters.names().size(); ++i)
    shares.push_back(TensorShare::whole(parameters.names()[i], parameters.tensors()[i]));
  return shares;
}

/// Those that are not empty, for LibTorch's kernels over lists.
inline std::vector<at::Tensor> filled_values(const Shares& shares) {
  std::vector<at::Tensor> values;
  for (const TensorShare& share : shares) {
    if (share.values.numel() > 0) values.push_back(share.values);
  }
  return values;
}

}  // namespace shardwave
