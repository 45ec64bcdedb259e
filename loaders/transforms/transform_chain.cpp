#include "shardwave/loaders/transforms/transform_chain.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/json.h"
#include "shardwave/loaders/transforms/augmentations.h"

namespace shardwave {

TransformChain::TransformChain(const LoaderOptions& options)
    : all_(augmentations_of(options)), augmentations_(all_.size()) {
  for (const auto& transform : options.transforms) {
    if (!transform) throw UsageError({}, "one of the transforms is null", "leave it out");
    if (options.evaluate && transform->is_random()) {
      throw UsageError({},
                       fmt::format("both {} and the random transform {} are set", option("evaluate"),
                                   to_text(transform->json())),
                       "leave one out");
    }
    all_.push_back(transform);
  }
}

bool TransformChain::needs_audio() const { return std::ranges::any_of(all_, &Transform::needs_audio); }

void TransformChain::check(const AudioFormat& crops) const {
  for (const auto& transform : all_) transform->check(crops);
}

RandomKey TransformChain::key_of(std::size_t index, RandomKey slot_key) const {
  // Saved states mean the augmentations' draws from the slot's own key. Of the others, two may be alike.
  return index < augmentations_ ? slot_key : slot_key.with("transforms").with(index - augmentations_);
}

std::vector<Partner> TransformChain::plan(RandomKey key) const {
  std::vector<Partner> partners;
  for (std::size_t i = 0; i < all_.size(); ++i)
    std::ranges::copy(all_[i]->plan(key_of(i, key)), std::back_inserter(partners));
  return partners;
}

void TransformChain::apply(const Example& example, std::span<const Example> partners, RandomKey key) const {
  for (std::size_t i = 0; i < all_.size(); ++i) {
    const std::size_t count = all_[i]->plan(key_of(i, key)).size();
    if (count > partners.size()) throw std::logic_error("a transform's plan depends on more than its key");
    all_[i]->apply(example, partners.first(count), key_of(i, key));
    partners = partners.subspan(count);
  }
}

Json transforms_json(const LoaderOptions& options) {
  Json list;
  for (const auto& transform : options.transforms) list.push_back(transform->json());
  return list;
}

}  // namespace shardwave
