#include "shardwave/loaders/options/class_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

Json ClassNames::to_json() const {
  Json object;
  for (const auto& [field, names] : *this) object[field] = names;
  return object;
}

ClassNames ClassNames::from_json(const Json& object) {
  if (!object.is_object() || !std::ranges::all_of(object, &Json::is_array)) {
    throw UsageError({}, fmt::format("{} cannot be {}", option("classes"), excerpt(to_text(object))),
                     R"(give a list for each field, like {"label": ["cat", "dog"]})");
  }
  ClassNames classes;
  for (const auto& [field, names] : object.items()) classes[field] = items_of_list(names).value();
  return classes;
}

}  // namespace shardwave
