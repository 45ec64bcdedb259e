#pragma once

#include "shardwave/trainer/checkpoint/safetensors.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/parameters.h"

namespace shardwave {

/// Views of a network that is on the host.
inline NamedArrays arrays_of(const Parameters& parameters) {
  NamedArrays arrays;
  for (const Parameters::Entry& entry : parameters.all()) arrays.emplace(entry.name, array_of(entry.tensor));
  return arrays;
}

}  // namespace shardwave
