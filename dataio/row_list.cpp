#include "shardwave/dataio/row_list.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"

namespace shardwave {
namespace {

constexpr int kRowListVersion = 1;

/// Blank lines and comments are left out.
void for_each_line(const std::filesystem::path& file,
                   const std::function<void(std::string_view, const Place&)>& visit) {
  TextStream stream(open_file(file));
  std::string text;
  std::uint64_t line = 0;
  for (bool has_more = true; has_more;) {
    has_more = stream.append_to(text, 1U << 20U);
    if (!has_more) text += '\n';
    std::size_t start = 0;
    for (std::size_t end = 0; (end = text.find_first_of("\r\n", start)) != std::string::npos;) {
      if (text[end] == '\r' && end + 1 == text.size()) break;
      const std::string_view content = trimmed(std::string_view(text).substr(start, end - start));
      ++line;
      if (!content.empty() && !content.starts_with('#')) visit(content, {.file = file, .line = line});
      start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    }
    text.erase(0, start);
    if (text.size() > kMaxLineBytes)
      throw DataError({.file = file, .line = line + 1}, "the line is too long", "put one row on each line");
  }
}

Json entry_in(std::string_view line, const Place& place) {
  Json entry;
  try {
    entry = parse_json(line, place.file);
  } catch (const DataError&) {
    entry = nullptr;
  }
  if (!entry.is_object()) entry = {{"row", entry}};
  // pandas writes whole numbers so once a column has had a gap.
  if (Json& row = entry["row"];
      row.is_number_float() && row >= 0 && row < 0x1p53 && row == row.get<std::uint64_t>())
    row = row.get<std::uint64_t>();
  if (entry.value("version", Json(kRowListVersion)) != kRowListVersion)
    throw DataError(place, "is of a version that this shardwave does not know",
                    fmt::format(R"(upgrade shardwave, which reads "version": {})", kRowListVersion));
  if (!entry["row"].is_number_unsigned()) {
    throw DataError(place, fmt::format("'{}' names no row", excerpt(line)),
                    R"(write a row's number on each line, or an object such as {"row": 12})");
  }
  return entry;
}

void check_split(const Json& entry, const Place& place, std::span<const Dataset> datasets, bool is_needed) {
  if (!entry.contains("split")) {
    if (!is_needed) return;
    throw DataError(
        place, "does not say which split it means",
        R"(write it like {"split": "train", "row": 12}, or take one split by )" + option("split"));
  }
  const std::string split = entry["split"].is_string() ? entry["split"].get<std::string>() : "";
  std::vector<std::string> known;
  for (const Dataset& dataset : datasets)
    known.insert(known.end(), dataset.splits().begin(), dataset.splits().end());
  if (std::ranges::count(known, split) == 0) {
    throw DataError(place,
                    fmt::format("names the split {}, which the data lacks", excerpt(to_text(entry["split"]))),
                    suggest(split, known));
  }
}

/// The positions in `datasets` that a line is meant for.
std::vector<std::size_t> datasets_of(const Json& entry, const Place& place,
                                     std::span<const Dataset> datasets) {
  const auto allows = [&](const char* key, const Json& own) { return entry.value(key, own) == own; };
  if (datasets.size() > 1 && !entry.contains("source") && !entry.contains("metas")) {
    throw DataError(place, "does not say which source of the mixture it means",
                    R"(write it like {"source": 0, "row": 12})");
  }
  std::vector<std::size_t> meant;
  bool is_of_their_split = false;
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    if (!allows("split", datasets[i].split())) continue;
    is_of_their_split = true;
    if (allows("metas", to_hex(datasets[i].metas().identity())) &&
        (datasets.size() == 1 || allows("source", i)))
      meant.push_back(i);
  }
  if (is_of_their_split && meant.empty()) {
    throw DataError(place, "was written for other data, whose rows may have other numbers",
                    R"(make the list anew, or take its "metas" keys out if the numbers still hold)");
  }
  return meant;
}

}  // namespace

Json row_list_entry(const Dataset& dataset, std::uint64_t row) {
  return {{"version", kRowListVersion},
          {"split", dataset.split()},
          {"metas", to_hex(dataset.metas().identity())},
          {"row", row}};
}

void for_each_listed_row(const std::filesystem::path& file, std::span<const Dataset> datasets,
                         bool needs_split, const std::function<void(std::size_t, const Json&)>& visit) {
  for_each_line(file, [&](std::string_view line, const Place& place) {
    const Json entry = entry_in(line, place);
    if (entry.contains(kPartnerSourceKey)) return;
    check_split(entry, place, datasets, needs_split);
    const auto row = entry["row"].get<std::uint64_t>();
    for (const std::size_t i : datasets_of(entry, place, datasets)) {
      if (row >= datasets[i].rows()) {
        throw DataError(
            place, fmt::format("names row {}, but {} has {}", row, datasets[i].source(), datasets[i].rows()),
            "rows count from 0");
      }
      visit(i, entry);
    }
  });
}

std::vector<std::vector<std::uint64_t>> read_row_list(const std::filesystem::path& file,
                                                      std::span<const Dataset> datasets, bool needs_split) {
  std::vector<std::vector<std::uint64_t>> lists(datasets.size());
  for_each_listed_row(file, datasets, needs_split,
                      [&](std::size_t i, const Json& entry) { lists[i].push_back(entry["row"]); });
  for (std::vector<std::uint64_t>& rows : lists) {
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
  }
  return lists;
}

}  // namespace shardwave
