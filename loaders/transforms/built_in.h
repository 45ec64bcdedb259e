#pragma once

#include <string>
#include <utility>

#include "shardwave/loaders/transforms/transform.h"

// What the built-in transforms share. Each has a struct of options with a kName and an options_of().
namespace shardwave::transforms {

/// A dataset for partners, as an option: a path, or an object like an entry of a config's sources.
struct PartnerSource {
  SourceSpec spec;

  const SourceSpec* if_set() const { return spec.path.empty() ? nullptr : &spec; }
  Json to_json() const;
  static PartnerSource from_json(const Json& value);
};

/// Sets those that `settings` names. One number serves for a range. Errors name the `transform`.
void read_settings(const OptionTable& table, const Json& settings, const std::string& transform);

template <class Options>
Options options_from(const Json& settings, Options options = {}) {
  read_settings(options_of(options), settings, Options::kName);
  return options;
}

template <class Options>
class BuiltIn : public Transform {
 public:
  explicit BuiltIn(Options options) : options_(std::move(options)), settings_(to_json(options_of(options_))) {
    options_from<Options>(settings_);  // For its checks.
  }

  Json json() const override { return {{Options::kName, settings_}}; }

 protected:
  const Options& options() const { return options_; }

 private:
  Options options_;
  Json settings_;
};

inline bool happens(double probability, RandomKey key) { return key.with("happens").uniform() < probability; }

inline double uniform_in(std::pair<double, double> range, RandomKey key) {
  return std::lerp(range.first, range.second, key.uniform());
}

/// From 0 to `most`, which is included.
inline std::int64_t up_to(std::int64_t most, RandomKey key) {
  return static_cast<std::int64_t>(key.below(static_cast<std::uint64_t>(most) + 1));
}

}  // namespace shardwave::transforms
