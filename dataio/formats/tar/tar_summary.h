#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/formats/tar/member_columns.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// What an index of tars keeps about its rows as a whole.
struct TarSummary {
  std::vector<FieldSummary> fields;
  std::vector<MemberColumn> columns;
  /// They are given at every opening, not only at the first.
  std::vector<std::string> warnings;

  Json stored() const;
  static TarSummary from(const Json& stored);
};

}  // namespace shardwave
