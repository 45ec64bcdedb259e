#include "shardwave/loaders/transforms/transform_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "shardwave/dataio/core/text.h"
#include "shardwave/loaders/transforms/copy.h"
#include "shardwave/loaders/transforms/mel.h"
#include "shardwave/loaders/transforms/noise.h"
#include "shardwave/loaders/transforms/remix.h"
#include "shardwave/loaders/transforms/reverb.h"
#include "shardwave/loaders/transforms/spec_augment.h"

namespace shardwave {
namespace {

struct TransformKind {
  std::string name;
  /// The setting that a single value stands for.
  std::string leading;
  std::function<TransformPtr(const Json& settings)> make;
  std::function<Json()> describe;
};

template <class Options>
Json described_options() {
  Options options;
  Json rows = Json::object();
  for (const Option& row : options_of(options))
    rows[row.id] = {{"default", row.get()}, {"help", row.help}, {"choices", row.allowed.choices}};
  return rows;
}

template <class Options>
TransformKind transform_kind(TransformPtr (*make)(Options), const char* leading) {
  const auto from = [make](const Json& settings) {
    return make(transforms::options_from<Options>(settings));
  };
  return {Options::kName, leading, from, described_options<Options>};
}

const std::vector<TransformKind>& transform_kinds() {
  using namespace transforms;
  static const std::vector<TransformKind> kinds{
      transform_kind(noise, "source"),
      transform_kind(reverb, "source"),
      transform_kind(remix, "stems"),
      transform_kind(copy, "to"),
      {MelOptions::kName, "preset", [](const Json& settings) { return mel(mel_options_from(settings)); },
       described_options<MelOptions>},
      transform_kind(spec_augment, "column")};
  return kinds;
}

TransformPtr transform_from(const Json& item) {
  if (!item.is_string() && (!item.is_object() || item.size() != 1)) {
    throw UsageError(
        {}, fmt::format("{} is no transform", excerpt(to_text(item))),
        "write each as a name with its settings, like {noise: {source: musan/, snr_db: [10, 20]}}");
  }
  const std::string name = transform_name(item);
  const auto kind = std::ranges::find(transform_kinds(), name, &TransformKind::name);
  if (kind == transform_kinds().end()) {
    std::vector<std::string> names;
    std::ranges::transform(transform_kinds(), std::back_inserter(names), &TransformKind::name);
    throw UsageError(
        {}, fmt::format("there is no built-in transform '{}'", excerpt(name)),
        name.find(':') == std::string::npos ? suggest(name, names) : "put a blank after the colon");
  }
  const Json settings = item.is_string() ? Json() : item.front();
  return kind->make(settings.is_object() ? settings : Json{{kind->leading, settings}});
}

}  // namespace

Json TransformList::to_json() const {
  Json list;
  for (const TransformPtr& transform : *this) {
    if (!transform) throw UsageError({}, "one of the transforms is null", "leave it out");
    list.push_back(transform->json());
  }
  return list;
}

TransformList TransformList::from_json(const Json& list) {
  TransformList made;
  for (const Json& item : list.is_array() || list.is_null() ? list : Json::array({list}))
    made.push_back(transform_from(item));
  return made;
}

std::string transform_name(const Json& transform) {
  if (transform.is_string()) return transform;
  return transform.is_object() && !transform.empty() ? transform.begin().key() : to_text(transform);
}

bool is_built_in_transform(const std::string& name) {
  return std::ranges::count(transform_kinds(), name, &TransformKind::name) > 0;
}

Json built_in_transform_options() {
  Json all = Json::object();
  for (const TransformKind& kind : transform_kinds()) all[kind.name] = kind.describe();
  return all;
}

TransformList without_draws(const TransformList& list) {
  TransformList kept;
  for (const TransformPtr& transform : list) {
    if (TransformPtr rest = transform->is_random() ? transform->without_draws() : transform)
      kept.push_back(std::move(rest));
  }
  return kept;
}

}  // namespace shardwave
