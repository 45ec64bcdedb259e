#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/metas/condition.h"
#include "shardwave/dataio/table/metas.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {

/// Conditions on fields, such as "lang=en" or "snr>=20", of which a row must meet all. Thread-safe.
class RowFilter {
 public:
  /// `metas` outlive the filter. Throws UsageError for a malformed condition or a field that no row has.
  RowFilter(const std::vector<std::string>& conditions, const Metas& metas, bool old_reading = false);

  bool keeps(std::uint64_t row) const;

  const std::vector<std::string>& fields() const { return picker_.names(); }

  /// A warning for each value, set or pattern that no row has. It reads rows until all are found.
  std::vector<std::string> warnings() const;

 private:
  const Metas& metas_;
  std::vector<Condition> conditions_;
  FieldPicker picker_;
};

/// The metas' own spelling of `name`. Throws UsageError, with the nearest, if no row has it.
std::string require_field(const Metas& metas, const std::string& name);

}  // namespace shardwave
