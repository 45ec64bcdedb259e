#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// Conditions on fields, such as "lang=en" or "snr>=20", of which a row must meet all. Thread-safe.
class RowFilter {
 public:
  /// `metas` outlive the filter. Throws UsageError for a malformed condition or a field that no row has. With
  /// `old_reading`, as in OpenOptions, a list is one value and quotes are text.
  RowFilter(const std::vector<std::string>& conditions, const Metas& metas, bool old_reading = false);

  /// A row that lacks a field meets only "!=" on it. A list meets "!=" if all of its items do, and any other
  /// condition if one does.
  bool keeps(std::uint64_t row) const;

  const std::vector<std::string>& fields() const { return fields_; }

  /// A warning for each "=" and "!=" whose value no row has. It reads rows until all values are found.
  std::vector<std::string> warnings() const;

 private:
  struct Condition {
    /// Which outcomes of the comparison meet it.
    bool if_less = false;
    bool if_equal = false;
    bool if_greater = false;
    std::string text;
    std::optional<double> number;

    bool is_met_by_text(const std::string& spelt) const;
  };

  bool meets(const Condition& condition, const Json& value) const;

  const Metas& metas_;
  std::vector<std::string> fields_;
  std::vector<Condition> conditions_;
  bool old_reading_;
};

/// The metas' own spelling of `name`. Throws UsageError, with the nearest, if no row has it.
std::string require_field(const Metas& metas, const std::string& name);

}  // namespace shardwave
