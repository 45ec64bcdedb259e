#include "shardwave/dataio/formats/hdf5/trace_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cctype>

#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/trace_name.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

enum Field : std::uint8_t { kName, kComponents, kRate, kInterval };

/// An order is stored as one string, or as an array of letters.
std::string letters_at(const Hdf5File& file, const std::string& key) {
  return fmt::format("{}", fmt::join(file.texts(key), ""));
}

std::string text_in(const Json& value) { return value.is_null() ? "" : plain_text(value); }

bool is_component_order(const std::string& letters) {
  std::bitset<256> seen;
  for (const unsigned char letter : letters) {
    if (letter >= 0x80 || std::isalnum(letter) == 0) return false;
    seen.set(letter);
  }
  return seen.count() == letters.size();
}

double usual_rate_hz(const Hdf5File& file) {
  const std::string key = "data_format/sampling_rate";
  const double hz = file.number(key).value_or(parse_number(letters_at(file, key)).value_or(0));
  return rate_from_hz(hz) ? hz : 0;
}

}  // namespace

TraceFormat::TraceFormat(const Hdf5File& file, const Metas& all)
    : usual_components_(letters_at(file, "data_format/component_order")),
      usual_rate_hz_(usual_rate_hz(file)) {
  for (const std::string_view name : std::initializer_list<std::string_view>{
           kTraceNameField, "trace_component_order", "trace_sampling_rate_hz", "trace_dt_s"}) {
    fields_.push_back(find_field(all, name).value_or(std::string(name)));
  }
  if (const std::string axes = letters_at(file, "data_format/dimension_order");
      axes == "CW" || axes == "WC") {
    channels_last_ = axes == "WC";
  } else if (!axes.empty()) {
    throw DataError({.file = file.path()}, fmt::format("data_format/dimension_order is '{}'", excerpt(axes)),
                    "store traces as CW or WC");
  }

  std::string present;
  const bool stated_by_row = find_field(all, fields_[kComponents]).has_value();
  for (std::uint64_t row = 0; stated_by_row && row < all.rows(); ++row) {
    const std::string letters = components_in(all.pick(row, std::span(fields_).subspan(kComponents, 1))[0]);
    if (!is_component_order(letters)) continue;
    for (const char letter : letters) {
      if (present.find(letter) == std::string::npos) present += letter;
    }
  }
  components_ = stated_by_row ? present : usual_components_;
  std::ranges::sort(components_, {}, [&](char letter) { return (usual_components_ + present).find(letter); });
}

std::string TraceFormat::components_in(const Json& value) const {
  const std::string letters(trimmed(text_in(value)));
  return letters.empty() ? usual_components_ : letters;
}

TraceFacts TraceFormat::facts(const Metas& metas, std::uint64_t row) const {
  const Json values = metas.pick(row, fields_);
  TraceFacts facts{.name = text_in(values[kName]), .components = components_in(values[kComponents])};
  if (facts.name.empty())
    throw DataError(metas.place(row), fmt::format("has no '{}'", fields_[kName]),
                    "name the trace, or remove the row");
  if (!is_component_order(facts.components)) {
    throw DataError(metas.place(row), fmt::format("has the component order '{}'", excerpt(facts.components)),
                    "give each channel one letter or digit of its own, like ZNE");
  }
  std::optional<double> hz = number_in(values[kRate], fields_[kRate], metas, row);
  if (!hz) {
    if (const auto interval_s = number_in(values[kInterval], fields_[kInterval], metas, row))
      hz = 1 / *interval_s;
  }
  if (hz && !rate_from_hz(*hz))
    throw DataError(metas.place(row), fmt::format("has a sampling rate of {} Hz", *hz), "fix the row");
  facts.rate_hz = hz.value_or(usual_rate_hz_);
  return facts;
}

}  // namespace shardwave
