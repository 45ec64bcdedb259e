#pragma once

#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/transforms/transform.h"

namespace shardwave {

/// All of a loader's transforms: the augmentations that its options ask for, and then `options.transforms`.
class TransformChain {
 public:
  /// Throws UsageError for a random one in an evaluation.
  explicit TransformChain(const LoaderOptions& options);

  bool empty() const { return all_.empty(); }
  bool needs_audio() const;
  void check(const AudioFormat& crops) const;

  /// These two take the slot's key, and have the partners of all transforms in one list.
  std::vector<Partner> plan(RandomKey key) const;
  void apply(const Example& example, std::span<const Example> partners, RandomKey key) const;

 private:
  RandomKey key_of(std::size_t index, RandomKey slot_key) const;

  std::vector<std::shared_ptr<const Transform>> all_;
  std::size_t augmentations_;
};

/// Of `options.transforms`, or null if there are none.
Json transforms_json(const LoaderOptions& options);

}  // namespace shardwave
