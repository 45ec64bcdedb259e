#include "shardwave/loaders/chain/transform_chain.h"

#include <algorithm>
#include <chrono>

#include "shardwave/loaders/chain/augmentations.h"

namespace shardwave {

TransformChain::TransformChain(const LoaderOptions& options) {
  for (TransformPtr& augmentation : augmentations_of(options)) links_.push_back({std::move(augmentation)});
  augmentations_ = links_.size();
  for (std::size_t place = 0; place < options.transforms.size(); ++place) {
    const TransformList one{options.transforms[place]};
    for (const TransformPtr& kept :
         options.evaluate && !options.augment_evaluation ? without_draws(one) : one)
      links_.push_back({kept, place});
  }
}

bool TransformChain::needs_audio() const {
  return std::ranges::any_of(links_, &Transform::needs_audio, &Link::transform);
}

bool TransformChain::reads_fields() const {
  return std::ranges::any_of(links_, &Transform::reads_fields, &Link::transform);
}

std::optional<int> TransformChain::sample_rate() const {
  for (const Link& link : links_) {
    if (const std::optional<int> rate_hz = link.transform->sample_rate()) return rate_hz;
  }
  return std::nullopt;
}

std::vector<SourceSpec> TransformChain::partner_sources() const {
  std::vector<SourceSpec> specs;
  for (const Link& link : links_) {
    if (const SourceSpec* spec = link.transform->partner_source()) specs.push_back(*spec);
  }
  return specs;
}

void TransformChain::fit(ExampleForm form, std::size_t first_partner_source) {
  for (Link& link : links_) {
    if (link.transform->partner_source() != nullptr) link.partner_source = first_partner_source++;
    if (TransformPtr fitted = link.transform->fit(form)) link.transform = std::move(fitted);
  }
  form_ = std::move(form);
}

void TransformChain::check(const AudioFormat& crops) const {
  for (const Link& link : links_) link.transform->check(crops);
}

RandomKey TransformChain::Link::key_from(RandomKey crop_key) const {
  // Saved states mean the augmentations' draws from the crop's own key. Of the others, two may be alike.
  return place ? crop_key.with("transforms").with(*place) : crop_key;
}

std::vector<Partner> TransformChain::plan(RandomKey key) const {
  std::vector<Partner> partners;
  for (const Link& link : links_) {
    for (Partner& partner : link.transform->plan(link.key_from(key))) {
      if (!partner.source) partner.source = link.partner_source;
      partners.push_back(std::move(partner));
    }
  }
  return partners;
}

void TransformChain::apply(Example& example, std::span<const Planar> partners, RandomKey key) const {
  using Clock = std::chrono::steady_clock;
  for (const Link& link : links_) {
    const std::size_t count = link.transform->plan(link.key_from(key)).size();
    if (count > partners.size()) throw std::logic_error("a transform's plan depends on more than its key");
    const Clock::time_point start = Clock::now();
    link.transform->apply(example, partners.first(count), link.key_from(key));
    link.nanoseconds->fetch_add(std::chrono::nanoseconds(Clock::now() - start).count(),
                                std::memory_order_relaxed);
    if (example.is_rejected) return;
    partners = partners.subspan(count);
  }
}

std::vector<std::pair<std::string, double>> TransformChain::seconds() const {
  std::vector<std::pair<std::string, double>> all;
  all.reserve(links_.size());
  for (const Link& link : links_)
    all.emplace_back(transform_name(link.transform->json()),
                     static_cast<double>(link.nanoseconds->load()) / 1e9);
  return all;
}

}  // namespace shardwave
