#include "shardwave/dataio/metas/condition.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

struct FoundSign {
  std::size_t at = std::string_view::npos;
  std::string_view sign;
};

FoundSign comparison_in(std::string_view text) {
  const std::size_t at = std::min(text.find_first_of("=!<>"), text.size());
  for (const std::string_view sign : {"==", "!=", "<=", ">=", "=", "<", ">"}) {
    if (text.substr(at).starts_with(sign)) return {at, sign};
  }
  return {};
}

FoundSign set_or_pattern_in(std::string_view text) {
  const std::string lower = lower_case(text);
  FoundSign first;
  for (const std::string_view sign : {" not in ", " in ", "!~", "~"}) {
    if (const std::size_t at = lower.find(sign); at < first.at) first = {at, sign};
  }
  return first;
}

/// Up to the first comma that no quotes hide.
std::size_t length_of_item(std::string_view items) {
  const bool is_quoted = items.starts_with('\'') || items.starts_with('"');
  const std::size_t close = is_quoted ? items.find(items.front(), 1) : 0;
  return std::min(items.find(',', close == std::string_view::npos ? 0 : close), items.size());
}

}  // namespace

Condition::Condition(std::string_view text, const std::function<bool(const std::string&)>& is_field,
                     bool old_reading)
    : old_reading_(old_reading) {
  const auto field_before = [&](const FoundSign& found) {
    return std::string(without_quotes(trimmed(text.substr(0, found.at))));
  };
  const FoundSign comparison = comparison_in(text);
  const FoundSign other = set_or_pattern_in(text);
  const bool compares =
      !comparison.sign.empty() && (comparison.at < other.at || is_field(field_before(comparison)));
  const FoundSign& found = compares ? comparison : other;
  if (found.at == 0 || found.sign.empty() || (!compares && text.substr(found.at).starts_with("~="))) {
    throw UsageError({}, fmt::format("'{}' is not a condition", text),
                     "write it like lang=en, 'snr>=20', 'lang in en,de' or 'path~*.flac'");
  }
  field_ = field_before(found);
  is_negated_ = found.sign.starts_with('!') || found.sign == " not in ";
  const std::string_view written = trimmed(text.substr(found.at + found.sign.size()));
  operand_ = compares && old_reading ? written : without_quotes(written);
  if (compares) {
    read_comparison(text, found.sign, written);
  } else if (found.sign.ends_with('~')) {
    glob_.emplace(operand_);
  } else {
    read_set(text, written);
  }
}

void Condition::read_comparison(std::string_view text, std::string_view sign, std::string_view written) {
  if_less_ = sign.starts_with('<');
  if_equal_ = sign.ends_with('=');
  if_greater_ = sign.starts_with('>');
  if (compares_sizes() && !parse_number(operand_))
    throw UsageError({}, fmt::format("'{}' compares with what is not a number", text),
                     "use = or != for text");
  add_value(compares_sizes() ? operand_ : written);
}

void Condition::read_set(std::string_view text, std::string_view written) {
  operand_ = written;
  for (const std::string_view brackets : {"()", "[]", "{}"}) {
    if (!written.starts_with(brackets.front()) || !written.ends_with(brackets.back())) continue;
    // In "{a},{b}" they belong to the values.
    const std::size_t close = written.find(brackets.back());
    if (close + 1 == written.size() || written.find_first_of("'\"") < close)
      written = trimmed(written.substr(1, written.size() - 2));
    break;
  }
  if (written.empty())
    throw UsageError({}, fmt::format("'{}' names no values", text), "write it like 'lang in en,de'");
  while (!written.empty()) {
    const std::size_t length = length_of_item(written);
    add_value(trimmed(written.substr(0, length)));
    written = trimmed(written.substr(std::min(length + 1, written.size())));
  }
}

void Condition::add_value(std::string_view written) {
  const std::string_view value = old_reading_ ? written : without_quotes(written);
  texts_.emplace(value);
  // In quotes, 007 is not 7.
  if (const std::optional<double> number = parse_number(written); number && !std::isnan(*number))
    numbers_.insert(*number);
  // Python and spreadsheets spell JSON's true as True and TRUE.
  if (const std::string lower = lower_case(value); lower == "true" || lower == "false") truths_.insert(lower);
}

bool Condition::holds_for(const std::string& spelt) const {
  if (glob_) return glob_->matches(spelt);
  if (texts_.contains(spelt)) return if_equal_;
  const std::optional<double> own = numbers_.empty() ? std::nullopt : parse_local_number(spelt);
  if (!own || std::isnan(*own)) return false;
  // Long ids that differ may be one number.
  if (numbers_.contains(*own)) return if_equal_ && std::abs(*own) < 0x1p53;
  return *own < *numbers_.begin() ? if_less_ : if_greater_;
}

bool Condition::is_met_by(const Json& value) const {
  if (value.is_null()) return is_negated_;
  const std::string spelt = plain_text(value);
  if (old_reading_ || texts_.contains(spelt)) return holds_for(spelt) != is_negated_;
  if (!truths_.empty() && truths_.contains(lower_case(spelt))) return !is_negated_;
  const std::optional<std::vector<std::string>> items = items_of_list(value);
  if (!items) return holds_for(spelt) != is_negated_;
  return std::ranges::any_of(*items, [&](const std::string& item) { return holds_for(item); }) != is_negated_;
}

}  // namespace shardwave
