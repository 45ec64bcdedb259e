#pragma once

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/loaders/transforms/transform.h"

namespace shardwave::test {

/// Adds half of a partner's audio to a share of the slots.
class Mix : public Transform {
 public:
  explicit Mix(double probability = 1, std::optional<std::size_t> source = {})
      : probability_(probability), source_(source) {}

  std::vector<Partner> plan(RandomKey key) const override {
    if (key.uniform() >= probability_) return {};
    return {{key, source_}};
  }

  void apply(Example& example, std::span<const Planar> partners, RandomKey /*key*/) const override {
    const Planar& own = example.audio[0].samples;
    for (const Planar& other : partners) {
      for (int c = 0; c < own.channels; ++c) {
        for (std::int64_t i = 0; i < std::min(own.frames, other.frames); ++i)
          own.channel(c)[i] += 0.5F * other.channel(c)[i];
      }
    }
  }

  bool is_random() const override { return true; }
  Json json() const override {
    return {{"mix", {{"probability", probability_}, {"source", source_ ? Json(*source_) : Json()}}}};
  }

 private:
  double probability_;
  std::optional<std::size_t> source_;
};

}  // namespace shardwave::test
