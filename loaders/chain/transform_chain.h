#pragma once

#include <atomic>
#include <memory>

#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/transforms/transform.h"

namespace shardwave {

/// All of a loader's transforms: the augmentations that its options ask for, and then `options.transforms`.
/// An evaluation has no random ones, unless it asks for them.
class TransformChain {
 public:
  explicit TransformChain(const LoaderOptions& options);

  bool empty() const { return links_.empty(); }
  /// The augmentations change only audio, so with them alone arrays still go straight into the batch.
  bool has_more_than_augmentations() const { return links_.size() > augmentations_; }
  bool needs_audio() const;
  bool reads_fields() const;
  std::optional<int> sample_rate() const;
  /// The transforms' own datasets, in their order.
  std::vector<SourceSpec> partner_sources() const;

  /// Prepares it for examples of that form. Those datasets are numbered from `first_partner_source` on.
  void fit(ExampleForm form, std::size_t first_partner_source);
  /// After the last transform.
  const ExampleForm& form() const { return form_; }
  void check(const AudioFormat& crops) const;

  /// These two take the key of the slot's crop, and have the partners of all transforms in one list.
  std::vector<Partner> plan(RandomKey key) const;
  void apply(Example& example, std::span<const Planar> partners, RandomKey key) const;

  /// The name of each, and the seconds that it has taken so far on all threads.
  std::vector<std::pair<std::string, double>> seconds() const;

 private:
  struct Link {
    TransformPtr transform;
    /// In `options.transforms`. Unset for an augmentation.
    std::optional<std::size_t> place;
    std::optional<std::size_t> partner_source;
    std::shared_ptr<std::atomic<std::int64_t>> nanoseconds = std::make_shared<std::atomic<std::int64_t>>();

    RandomKey key_from(RandomKey crop_key) const;
  };

  std::vector<Link> links_;
  std::size_t augmentations_ = 0;
  ExampleForm form_;
};

}  // namespace shardwave
