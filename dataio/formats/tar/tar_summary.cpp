#include "shardwave/dataio/formats/tar/tar_summary.h"

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

Json TarSummary::stored() const {
  Json json{{"fields", Json::array()}, {"columns", Json::array()}, {"warnings", Json::array()}};
  for (const FieldSummary& field : fields) json["fields"].push_back(Json::array({field.name, field.filled}));
  for (const MemberColumn& column : columns)
    json["columns"].push_back(Json::array({column.name, column.kind, column.suffix, column.first_sample}));
  for (const std::string& warning : warnings) json["warnings"].push_back(valid_utf8(warning));
  return json;
}

TarSummary TarSummary::from(const Json& stored) {
  TarSummary summary{.warnings = stored.at("warnings")};
  for (const Json& field : stored.at("fields")) summary.fields.push_back({field.at(0), field.at(1)});
  for (const Json& column : stored.at("columns"))
    summary.columns.push_back({column.at(0), column.at(1), column.at(2), column.at(3)});
  return summary;
}

}  // namespace shardwave
