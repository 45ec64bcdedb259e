#pragma once

#include <initializer_list>
#include <string_view>

#include "shardwave/dataio/options/option.h"

namespace shardwave {

/// Rules between the options of a table. Each throws UsageError. An option counts as given if it differs from
/// its default, and "id=value" stands for an option with that value.
class GivenOptions {
 public:
  using Ids = std::initializer_list<std::string_view>;

  /// Also checks each option by itself.
  GivenOptions(const OptionTable& table, const Json& defaults);

  void one_at_most(Ids ids) const;
  void needs(std::string_view id, Ids any_of) const;

 private:
  bool has(std::string_view id) const;

  Json given_;
};

}  // namespace shardwave
