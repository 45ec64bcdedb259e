#include "shardwave/dataio/options/given_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

std::pair<std::string, std::string> id_and_value(std::string_view id) {
  const std::size_t sign = id.find('=');
  return {std::string(id.substr(0, sign)),
          sign == std::string_view::npos ? "" : std::string(id.substr(sign + 1))};
}

std::string option_with_value(std::string_view id) { return std::apply(option, id_and_value(id)); }

}  // namespace

GivenOptions::GivenOptions(const OptionTable& table, const Json& defaults)
    : given_(to_json(changed_options(table, defaults))) {
  for (const Option& row : table) row.check();
}

bool GivenOptions::has(std::string_view id) const {
  const auto [key, value] = id_and_value(id);
  return given_.contains(key) && (value.empty() || given_[key] == value);
}

void GivenOptions::one_at_most(Ids ids) const {
  std::vector<std::string> names;
  for (const std::string_view id : ids) {
    if (has(id)) names.push_back(option_with_value(id));
  }
  if (names.size() > 1)
    throw UsageError({}, fmt::format("both {} and {} are set", names[0], names[1]), "leave one out");
}

void GivenOptions::needs(std::string_view id, Ids any_of) const {
  if (!has(id) || std::ranges::any_of(any_of, [&](std::string_view other) { return has(other); })) return;
  std::vector<std::string> names(any_of.size());
  std::ranges::transform(any_of, names.begin(), option_with_value);
  throw UsageError({}, fmt::format("{} needs {}", option(id), fmt::join(names, " or ")),
                   "add that, or leave it out");
}

}  // namespace shardwave
