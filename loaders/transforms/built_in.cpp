#include "shardwave/loaders/transforms/built_in.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave::transforms {

Json PartnerSource::to_json() const { return spec.path.empty() ? Json() : shardwave::to_json(spec); }

PartnerSource PartnerSource::from_json(const Json& value) {
  PartnerSource source{source_spec_from(value.is_object() ? value : Json{{"source", value}})};
  if (source.spec.weight || source.spec.path.empty()) {
    throw UsageError({}, fmt::format("a transform's source cannot be {}", excerpt(to_text(value))),
                     "give a path, or one with its options like {source: musan/, where: [folder=noise]}");
  }
  // One with credentials is refused here, before a state or a config records it.
  if (is_url(source.spec.path.native())) absolute_path(source.spec.path);
  return source;
}

void read_settings(const OptionTable& table, const Json& settings, const std::string& transform) {
  std::vector<std::string> known;
  std::ranges::transform(table, std::back_inserter(known), &Option::id);
  for (const auto& [id, value] : settings.items()) {
    if (std::ranges::count(known, id) == 0)
      throw UsageError({}, fmt::format("{} has no setting '{}'", transform, excerpt(id)), suggest(id, known));
    if (value.is_null()) continue;
    Option row = option_in(table, id);
    row.name = fmt::format("in {}, {}", transform, id);
    const bool is_short_pair = row.form == Option::Form::kPair && (value.is_number() || value.empty());
    row.set(is_short_pair ? Json::array({value, value}) : value);
  }
}

}  // namespace shardwave::transforms
