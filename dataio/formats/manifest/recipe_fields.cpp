#include "shardwave/dataio/formats/manifest/recipe_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// SpeechBrain counts a start and a stop in samples and a duration in seconds. Where the duration is that of
/// the span, it tells the unit row by row. For VoxCeleb it is that of the file.
bool has_spans_in_samples(const Metas& metas) {
  constexpr std::array kPerSecond{1., 1e3, 8e3, 11025., 16e3, 22050., 24e3, 32e3, 44100., 48e3, 96e3};
  const std::vector<std::string> fields = field_names(metas);
  const std::array<std::string, 4> names{"start", "stop", "duration", "ID"};
  if (!std::ranges::all_of(names,
                           [&](const std::string& name) { return std::ranges::count(fields, name) > 0; }))
    return false;
  const std::uint64_t count = std::min<std::uint64_t>(metas.rows(), 32);
  std::uint64_t unsettled = 0;
  std::uint64_t in_other_units = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const Json values = metas.pick(i * metas.rows() / count, names);
    const auto number = [&](std::size_t at) {
      return parse_local_number(plain_text(values[at])).value_or(NAN);
    };
    const double length = number(1) - number(0);
    const double duration_s = number(2);
    if (length != std::round(length) || !(length > duration_s)) return false;
    const auto fits = [&](double rate) { return std::abs((length / rate) - duration_s) <= 0.1; };
    // 48,000 samples of a file of 48 s look like milliseconds.
    in_other_units += fits(1) || fits(1e3) ? 1 : 0;
    unsettled += std::ranges::none_of(kPerSecond, fits) ? 1 : 0;
  }
  return unsettled > in_other_units;
}

/// As in {"wav": {"file": "a.wav", "start": 0, "stop": 16000}}, where either time may be left out.
bool has_described_files(const Metas& metas, const std::string& field) {
  // SpeechBrain's field may have a plain path in some rows.
  const std::uint64_t count = std::min<std::uint64_t>(metas.rows(), field == "wav" ? 32 : 1);
  for (std::uint64_t i = 0; i < count; ++i) {
    if (metas.pick(i * metas.rows() / count, {&field, 1})[0].contains("file")) return true;
  }
  return false;
}

std::string recipe_text_field(const Metas& metas) {
  const std::vector<std::string> fields = field_names(metas);
  for (const std::string_view known : kRecipeTextNames) {
    const std::string name(known);
    if (std::ranges::count(fields, name) == 0) continue;
    // Elsewhere "words" are a count, or a list with times.
    const Json first = metas.pick(0, {&name, 1})[0];
    if (first.is_null() ||
        (first.is_string() && !parse_local_number(plain_text(first)) && !items_of_list(first)))
      return name;
  }
  return "";
}

}  // namespace

OpenOptions with_recipe_fields(OpenOptions options, const Metas& metas,
                               const std::vector<std::string>& paths) {
  if (options.old_reading || paths.empty() || metas.rows() == 0) return options;
  FieldNames& named = options.fields;
  if (named.text.empty() && !options.files.contains("text") &&
      fields_for(FieldRole::kText, "", metas, "").empty())
    named.text = recipe_text_field(metas);
  if (named.names_times()) return options;
  if (has_described_files(metas, paths.front())) {
    named.offset = find_field(metas, paths.front() + ".start").value_or("");
    named.end = find_field(metas, paths.front() + ".stop").value_or("");
  }
  const bool has_own_span = named.names_times();
  if (options.time_unit.empty() && (has_own_span || has_spans_in_samples(metas)))
    options.time_unit = "samples";
  return options;
}

}  // namespace shardwave
