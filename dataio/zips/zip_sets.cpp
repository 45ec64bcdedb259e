#include "shardwave/dataio/zips/zip_sets.h"

#include <algorithm>
#include <array>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

bool may_label_zips(const std::string& name) {
  constexpr auto kSuffixes =
      std::to_array<std::string_view>({".csv", ".json", ".jsonl", ".parquet", ".tsv", ".txt"});
  const std::string lower = lower_case(name);
  const std::string_view plain =
      std::string_view(lower).substr(0, lower.size() - (lower.ends_with(".gz") ? 3 : 0));
  return std::ranges::any_of(kSuffixes, [&](std::string_view suffix) { return plain.ends_with(suffix); });
}

void add_zips_below(const FileStore& store, const std::string& base, const std::string& prefix,
                    std::vector<std::string>& zips) {
  if (std::ranges::count(prefix, '/') > kMaxNesting) return;
  for (const FolderEntry& entry : store.list(base.empty() && prefix.empty() ? "." : base + prefix)) {
    if (entry.name.starts_with('.')) continue;
    if (entry.kind == EntryKind::kFile && (has_zip_suffix(entry.name) || may_label_zips(entry.name)))
      zips.push_back(prefix + entry.name);
    if (entry.kind != EntryKind::kFolder) continue;
    // A link may lead back up.
    if (entry.is_linked_folder && (store.real(base + prefix + ".") / "")
                                      .native()
                                      .starts_with((store.real(base + prefix + entry.name) / "").native()))
      continue;
    add_zips_below(store, base, prefix + entry.name + '/', zips);
  }
}

}  // namespace

bool has_zip_suffix(std::string_view name) {
  return name.size() > 4 && name[name.size() - 4] == '.' && lower_case(name.substr(name.size() - 3)) == "zip";
}

std::optional<std::string> base_of_zip_set(const std::string& pattern) {
  const std::size_t wildcard =
      pattern.ends_with(kAllZipsBelow) ? pattern.size() - 1 : pattern.find_first_of("*?[");
  if (wildcard == std::string::npos) return std::nullopt;
  return pattern.substr(0, pattern.rfind('/', wildcard) + 1);
}

std::vector<std::string> zips_in_set(const FileStore& store, const std::string& pattern) {
  const std::string base = base_of_zip_set(pattern).value_or("");
  std::vector<std::string> zips;
  if (pattern.ends_with(kAllZipsBelow)) {
    add_zips_below(store, base, "", zips);
    if (std::ranges::none_of(zips, has_zip_suffix)) zips.clear();
  } else {
    for (const std::string& match : store.expand(pattern)) zips.push_back(match.substr(base.size()));
  }
  std::ranges::sort(zips);
  return zips;
}

}  // namespace shardwave
