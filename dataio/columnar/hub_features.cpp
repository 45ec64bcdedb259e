#include "shardwave/dataio/columnar/hub_features.h"

#include "shardwave/dataio/columnar/values/faults.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave::columnar {
namespace {

void add_feature(HubFeatures& all, const Json& feature, ValuePath path, int depth) {
  if (depth > 2 * kMaxSchemaDepth || !feature.is_structured()) return;
  if (feature.is_array()) {
    for (const Json& item : feature) add_feature(all, item, path, depth + 1);
    return;
  }
  const auto type = feature.find("_type");
  if (type == feature.end() || !type->is_string()) {
    path.emplace_back();
    for (const auto& [name, member] : feature.items()) {
      path.back() = name;
      add_feature(all, member, path, depth + 1);
    }
  } else if (feature.contains("feature")) {
    add_feature(all, feature["feature"], path, depth + 1);
  } else if (*type == "ClassLabel" && feature.contains("names") && feature["names"].is_array()) {
    std::vector<std::string>& names = all.classes[dotted(path)];
    for (const Json& name : feature["names"])
      names.push_back(name.is_string() ? name.get<std::string>() : "");
  } else {
    all.types[dotted(path)] = type->get<std::string>();
  }
}

}  // namespace

std::string dotted(const ValuePath& path) {
  std::string text;
  for (const std::string& part : path) {
    if (part != kItem) text.append(text.empty() ? "" : ".").append(part);
  }
  return text;
}

HubFeatures::HubFeatures(std::string_view metadata) {
  const Json stated = Json::parse(metadata, nullptr, /*allow_exceptions=*/false);
  if (stated.contains("info") && stated["info"].contains("features"))
    add_feature(*this, stated["info"]["features"], {}, 0);
}

}  // namespace shardwave::columnar
