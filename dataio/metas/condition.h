#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/metas/glob.h"

namespace shardwave {

/// One of "lang=en", "snr>=20", "lang in en,de" and "path~*.flac", or its opposite. Thread-safe.
class Condition {
 public:
  /// Throws UsageError if `text` is malformed. Where it reads both as a comparison and as something else,
  /// `is_field` decides. With `old_reading`, as in OpenOptions, a list is one value and quotes are text.
  Condition(std::string_view text, const std::function<bool(const std::string&)>& is_field, bool old_reading);

  /// As it was written.
  const std::string& field() const { return field_; }
  const std::string& operand() const { return operand_; }
  /// It is "!=", "not in" or "!~".
  bool is_negated() const { return is_negated_; }
  bool compares_sizes() const { return if_less_ || if_greater_; }
  bool is_pattern() const { return glob_.has_value(); }

  /// Null meets only what is negated. A list meets that if all of its items do, and the rest if one does.
  bool is_met_by(const Json& value) const;

 private:
  void read_comparison(std::string_view text, std::string_view sign, std::string_view written);
  void read_set(std::string_view text, std::string_view written);
  void add_value(std::string_view written);
  /// Before negation.
  bool holds_for(const std::string& spelt) const;

  std::string field_;
  std::string operand_;
  bool old_reading_;
  bool is_negated_ = false;
  bool if_less_ = false;
  bool if_equal_ = true;
  bool if_greater_ = false;
  std::set<std::string> texts_;
  std::set<double> numbers_;
  /// "true" or "false", in whichever case they were written.
  std::set<std::string> truths_;
  std::optional<Glob> glob_;
};

}  // namespace shardwave
