#include "shardwave/dataio/formats/tar/samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/json_rows.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

constexpr auto kClassKinds = std::to_array<std::string_view>({"cls", "cls2", "class", "index", "inx", "id"});
constexpr auto kTextKinds = std::to_array<std::string_view>({"txt", "text", "transcript"});

/// Only the last name counts as hidden, since people pack from folders like ~/.cache.
bool is_packed_clutter(std::string_view name) {
  return is_clutter(name.substr(name.rfind('/') + 1)) || name.starts_with("__MACOSX/") ||
         name.find("/__MACOSX/") != std::string_view::npos;
}

/// Any JSON value, in the spellings that a manifest may have.
Json parse_value(std::string_view text) {
  static const std::unique_ptr<RowSyntax> syntax = json_rows({.format = "json"});
  Json parsed = syntax->decode(fmt::format("{{\"value\":{}}}", text));
  if (parsed.size() != 1) throw DataError({}, "not valid JSON: it holds several values", "");
  return std::move(parsed.front());
}

Json parse_class(std::string_view text) {
  const std::optional<std::int64_t> number = parse_whole<std::int64_t>(text);
  return number ? Json(*number) : Json(text);
}

Json read_value(const TarMember& member, bool is_json, const std::string& tar,
                const std::function<std::string(const TarMember&)>& read) {
  check_in_place(member, tar);
  try {
    if (member.size > kMaxLineBytes)
      throw DataError({}, fmt::format("is beyond the limit of {} MiB", kMaxLineBytes >> 20U), "");
    const std::string text = read_whole_text(in_memory(tar, read(member)));
    if (text.empty()) throw DataError({}, "is empty", "");
    return is_json ? parse_value(text) : parse_class(trimmed(text));
  } catch (const DataError& fault) {
    throw DataError({.file = fmt::format("{}#{}", tar, member.name)}, fault.finding(),
                    "make the tar again with a sound member");
  }
}

}  // namespace

std::string_view key_of_member(std::string_view name, MemberKeys keys) {
  const std::size_t first_dot = name.find('.', name.rfind('/') + 1);
  return name.substr(
      0, keys == MemberKeys::kToLastDot && first_dot != std::string_view::npos ? name.rfind('.') : first_dot);
}

MemberSuffix::MemberSuffix(std::string_view name)
    : whole(valid_utf8(lower_case(name.substr(std::min(name.size(), key_of_member(name).size() + 1))))) {
  std::string_view plain = whole;
  const bool gzipped = plain.ends_with(".gz");
  if (gzipped) plain.remove_suffix(3);
  const std::size_t start = plain.rfind('.') + 1;
  const std::string_view last = plain.substr(start);
  labelled = start > 0;
  if (std::ranges::count(kTextKinds, last) > 0) {
    kind = "text";
  } else if (has_audio_suffix(name)) {
    kind = "audio";
  } else {
    // Only text is inflated as it is read.
    kind = last == "json" ? last : std::string_view(whole).substr(start);
  }
}

bool MemberSuffix::holds_fields() const {
  return kind == "json" || std::ranges::count(kClassKinds, kind) > 0;
}

GroupedMembers group_members(const std::vector<TarMember>& members, MemberKeys keys) {
  GroupedMembers grouped;
  // The latest sample with each key, and with each name.
  std::unordered_map<std::string_view, std::size_t> by_key(members.size());
  std::unordered_map<std::string_view, std::size_t> by_name(members.size());
  std::size_t previous = 0;
  for (const TarMember& member : members) {
    if (is_packed_clutter(member.name)) continue;
    const std::string_view key = key_of_member(member.name, keys);
    if (key.size() + 1 >= member.name.size()) {
      grouped.without_suffix.add(member.name);
      continue;
    }
    const std::size_t fresh = grouped.samples.size();
    std::size_t& sample = by_key.try_emplace(key, fresh).first->second;
    const auto [named, is_new_name] = by_name.try_emplace(member.name, sample);
    if (!is_new_name && named->second == sample) {
      grouped.repeated.add(member.name);
      sample = fresh;
    }
    named->second = sample;
    if (sample == fresh) {
      grouped.samples.emplace_back();
    } else if (sample != previous) {
      grouped.apart.add(member.name);
    }
    grouped.samples[sample].push_back(member);
    previous = sample;
  }
  return grouped;
}

Json fields_of_sample(const TarSample& sample, const std::string& tar,
                      const std::function<std::string(const TarMember&)>& read) {
  std::vector<std::pair<const TarMember*, MemberSuffix>> holders;
  std::map<std::string, int> of_kind;
  for (const TarMember& member : sample) {
    MemberSuffix suffix(member.name);
    if (!suffix.holds_fields()) continue;
    ++of_kind[suffix.kind];
    holders.emplace_back(&member, std::move(suffix));
  }
  Json fields = Json::object();
  for (const auto& [member, suffix] : holders) {
    Json value = read_value(*member, suffix.kind == "json", tar, read);
    const bool is_main = !suffix.labelled || of_kind[suffix.kind] == 1;
    if (fields.size() + (is_main && value.is_object() ? value.size() : 1) > kMaxFields) {
      throw DataError({.file = fmt::format("{}#{}", tar, member->name)},
                      fmt::format("gives its sample more than {} fields", kMaxFields), "nest them");
    }
    if (!is_main || !value.is_object()) {
      fields[is_main ? suffix.kind : suffix.whole] = std::move(value);
    } else if (fields.empty()) {
      fields = std::move(value);
    } else {
      fields.update(value);
    }
  }
  return fields;
}

}  // namespace shardwave
