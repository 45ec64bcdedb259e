#pragma once

#include <vector>

#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/run/safetensors.h"

namespace shardwave {

/// Views of a network's frozen tensors, and of `trained` in place of the others.
inline NamedArrays arrays_of(const Parameters& parameters, const std::vector<at::Tensor>& trained) {
  NamedArrays arrays;
  for (std::size_t i = 0; i < trained.size(); ++i)
    arrays.emplace(parameters.names()[i], array_of(trained[i]));
  for (const Parameters::Entry& entry : parameters.all()) arrays.emplace(entry.name, array_of(entry.tensor));
  return arrays;
}

inline NamedArrays arrays_of(const Parameters& parameters) {
  return arrays_of(parameters, parameters.tensors());
}

}  // namespace shardwave
