#include "shardwave/dataio/formats/tar/sample_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

std::string_view last_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view without_suffix(std::string_view path) {
  return last_name(path).find('.') == std::string_view::npos ? path : path.substr(0, path.rfind('.'));
}

/// NeMo packs a file once in a tar, and calls it NAME-sub1, NAME-sub2 in the lines of its later segments.
std::string_view without_segment(std::string_view stem) {
  const std::string_view rest = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  return rest.size() < stem.size() && rest.ends_with("-sub") ? rest.substr(0, rest.size() - 4) : stem;
}

std::string flattened(std::string_view stem) {
  std::string name(stem);
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || letter == '.'; }, '_');
  return name;
}

std::uint64_t scope_of(std::string_view folder, std::optional<std::uint64_t> shard_id) {
  return checksum(folder, shard_id ? *shard_id + 1 : 0);
}

}  // namespace

std::optional<std::uint64_t> nemo_shard_number(std::string_view tar_name) {
  constexpr std::string_view kStart = "audio_";
  const std::string_view name = last_name(tar_name);
  if (!name.starts_with(kStart)) return std::nullopt;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + kStart.size(), name.data() + name.size(), number);
  return error == std::errc() && name.substr(end - name.data()) == ".tar" ? std::optional(number)
                                                                          : std::nullopt;
}

SampleFinder::SampleFinder(const TarSet& tars, bool by_folder)
    : tars_(tars), numbered_(std::ranges::all_of(tars.files().names, [](const std::string& name) {
        return nemo_shard_number(name).has_value();
      })) {
  std::vector<std::vector<std::uint64_t>> scopes;
  for (const std::string& name : tars.files().names) {
    const std::string folder = by_folder ? std::filesystem::path(name).parent_path() : "";
    scopes.push_back({scope_of(folder, std::nullopt)});
    if (numbered_) scopes.back().push_back(scope_of(folder, nemo_shard_number(name)));
  }
  for (std::uint64_t sample = 0; sample < tars.rows(); ++sample) {
    const TarSample members = tars.members(sample);
    std::vector<std::string_view> names{key_of_member(members.front().name, tars.files().keys)};
    for (const TarMember& member : members) {
      if (without_suffix(member.name) != names.front()) names.push_back(without_suffix(member.name));
    }
    for (const std::uint64_t scope : scopes[tars.tar_of(sample)]) {
      for (const std::string_view name : names) entries_.emplace_back(checksum(name, scope), sample);
    }
  }
  std::ranges::sort(entries_);
  entries_.erase(std::ranges::unique(entries_).begin(), entries_.end());
}

std::optional<std::uint64_t> SampleFinder::find_exactly(std::string_view name, std::uint64_t scope) const {
  const auto found =
      std::ranges::equal_range(entries_, checksum(name, scope), {}, &decltype(entries_)::value_type::first);
  if (found.empty()) return std::nullopt;
  if (found.size() > 1) {
    throw DataError({},
                    fmt::format("'{}' is a sample both of {} and of {}", name, tars_.path_of(found[0].second),
                                tars_.path_of(found[1].second)),
                    "give the samples different names, or the lines a shard_id N for the tar audio_N.tar");
  }
  return found.front().second;
}

std::optional<std::uint64_t> SampleFinder::find(std::string_view name, std::string_view folder,
                                                std::optional<std::uint64_t> shard_id) const {
  const std::uint64_t scope = scope_of(folder, numbered_ ? shard_id : std::nullopt);
  if (tars_.files().keys == MemberKeys::kToLastDot) {
    // What follows a dot in an id is no suffix.
    const bool is_id = !has_audio_suffix(name);
    if (const auto sample = find_exactly(name.substr(name.starts_with('/') ? 1 : 0), scope); sample || is_id)
      return sample;
  }
  const std::string_view stem = without_suffix(name);
  const std::string flat = flattened(stem);
  for (const std::string_view form :
       {name, stem, without_segment(stem), std::string_view(flat), last_name(stem)}) {
    if (const std::optional<std::uint64_t> sample = find_exactly(form, scope)) return sample;
  }
  return std::nullopt;
}

}  // namespace shardwave
