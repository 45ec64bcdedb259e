#include "shardwave/inspect/verify/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

FaultKind parse_fault_kind(std::string_view name) {
  const auto* found = std::ranges::find(kFaultKindNames, name);
  if (found != kFaultKindNames.end()) return static_cast<FaultKind>(found - kFaultKindNames.begin());
  throw UsageError({}, fmt::format("unknown kind of fault '{}'", name),
                   suggest(name, std::vector<std::string>(kFaultKindNames.begin(), kFaultKindNames.end())));
}

void to_json(Json& json, const Finding& finding) {
  json = {{"split", finding.split},
          {"row", finding.place.row ? Json(*finding.place.row) : Json()},
          {"kind", name_of(finding.kind)},
          {"column", finding.column.empty() ? Json() : Json(finding.column)},
          {"file", valid_utf8(finding.place.file)},
          {"line", finding.place.line ? Json(*finding.place.line) : Json()},
          {"finding", valid_utf8(finding.finding)},
          {"remedy", valid_utf8(finding.remedy)}};
}

}  // namespace shardwave
