#include "shardwave/inspect/advice/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/inspect/advice/parts.h"

namespace shardwave {

NameParts::NameParts(std::string_view name) {
  constexpr auto kSplits =
      std::to_array<std::string_view>({"train", "val", "valid", "validation", "dev", "test", "eval"});
  while (!name.empty()) {
    const std::string_view word = name.substr(0, name.find_first_of("/_-. "));
    name.remove_prefix(std::min(name.size(), word.size() + 1));
    if (const std::string lower = lower_case(word); std::ranges::count(kSplits, lower) > 0) {
      split = lower.starts_with("val") ? "val" : lower;
    } else if (!word.empty()) {
      rest += fmt::format("{}{}", rest.empty() ? "" : "_", word);
    }
  }
}

std::string description_of(const Json& splits) {
  std::string text = fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"splits\": {{",
                                 kDescriptionFormat, kDescriptionVersion);
  const auto start_item = [&](std::size_t indent, const std::string& key) {
    text += fmt::format("{}\n{:{}}{}: ", text.ends_with('{') ? "" : ",", "", indent, to_text(key));
  };
  for (const auto& [name, split] : splits.items()) {
    start_item(4, name);
    text += '{';
    if (split.contains("metas")) {
      start_item(6, "metas");
      text += to_text(split["metas"]);
    }
    start_item(6, "columns");
    text += '{';
    for (const auto& [column, section] : split["columns"].items()) {
      start_item(8, column);
      text += to_text(section);
    }
    text += "\n      }\n    }";
  }
  return text + "\n  }\n}";
}

std::optional<Advice> advise(const std::string& source) {
  try {
    if (is_url(source) || !stamp_of(source)) return std::nullopt;
    const bool is_folder = std::filesystem::is_directory(source);
    if (!is_folder && !open_file(source)->read_text(0, 4).ends_with("HDF")) return std::nullopt;
    Advice advice = is_folder ? advise_on_folder(source) : advise_on_hdf5(source);
    if (advice.ways.empty() && advice.description.empty()) return std::nullopt;
    return advice;
  } catch (const Error&) {
    return std::nullopt;  // The caller has the fault that counts.
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
}

void to_json(Json& json, const Advice& advice) {
  json = {{"found", Json::array()}, {"ways", advice.ways}};
  for (const Advice::Found& found : advice.found)
    json["found"].push_back({{"name", found.name}, {"what", found.what}});
  if (advice.description.empty()) return;
  json["description"] = Json::parse(advice.description);
  json["description_file"] = advice.description_file.native();
  json["caveat"] = advice.caveat;
}

}  // namespace shardwave
