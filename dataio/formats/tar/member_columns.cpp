#include "shardwave/dataio/formats/tar/member_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// A suffix is a column of its own if it is contested in one of so many samples.
constexpr std::uint64_t kRarest = 10;

[[noreturn]] void throw_too_many() {
  throw DataError({}, fmt::format("has members of more than {} kinds", kMaxFields),
                  "name them like KEY.flac and KEY.json, with no dot in KEY");
}

}  // namespace

const TarMember& member_in(const MemberColumn& column, const std::vector<MemberColumn>& all,
                           const TarSample& sample, const std::string& tar) {
  const TarMember* found = nullptr;
  for (const TarMember& member : sample) {
    const MemberSuffix suffix(member.name);
    const bool belongs =
        column.suffix.empty()
            ? suffix.kind == column.kind && std::ranges::count(all, suffix.whole, &MemberColumn::suffix) == 0
            : suffix.whole == column.suffix;
    if (!belongs) continue;
    if (found != nullptr) {
      throw DataError({.file = tar},
                      fmt::format("'{}' and '{}' are one sample, since a key ends at the first dot",
                                  found->name, member.name),
                      "rename one of them");
    }
    found = &member;
  }
  if (found == nullptr) {
    throw DataError({.file = tar},
                    fmt::format("the sample '{}' has no member for '{}'", key_of_member(sample.front().name),
                                column.name),
                    "add one, or make the tar again without the sample");
  }
  check_in_place(*found, tar);
  return *found;
}

void MemberCensus::add(const TarSample& sample) {
  if (sample.size() > kMaxFields) throw_too_many();
  std::vector<MemberSuffix> suffixes;
  for (const TarMember& member : sample) suffixes.emplace_back(member.name);
  std::erase_if(suffixes, [](const MemberSuffix& suffix) { return suffix.holds_fields(); });
  for (const MemberSuffix& suffix : suffixes) {
    const Seen fresh{.kind = suffix.kind, .first_sample = samples_};
    ++kinds_.try_emplace(suffix.kind, fresh).first->second.members;
    // Beside "a.noise.wav", "a.wav" keeps the column of its kind.
    const bool contested = std::ranges::any_of(suffixes, [&](const MemberSuffix& other) {
      return other.kind == suffix.kind && other.whole != suffix.whole && (suffix.labelled || !other.labelled);
    });
    if (!contested && suffixes_.size() >= kMaxFields && !suffixes_.contains(suffix.whole)) continue;
    Seen& seen = suffixes_.try_emplace(suffix.whole, fresh).first->second;
    ++seen.members;
    seen.contested += contested ? 1 : 0;
  }
  if (kinds_.size() > kMaxFields) throw_too_many();
  ++samples_;
}

std::vector<MemberColumn> MemberCensus::columns() const {
  std::vector<MemberColumn> columns;
  std::map<std::string, Seen> left = kinds_;
  const auto is_own = [&](const Seen& seen) { return seen.contested * kRarest >= samples_; };
  for (const auto& [suffix, seen] : suffixes_) {
    if (!is_own(seen)) continue;
    columns.push_back({suffix, seen.kind, suffix, seen.first_sample});
    left[seen.kind].members -= seen.members;
  }
  for (const auto& [kind, rest] : left) {
    if (rest.members == 0) continue;
    MemberColumn column{.name = kind, .kind = kind, .first_sample = samples_};
    for (const auto& [suffix, seen] : suffixes_) {
      if (seen.kind != kind || is_own(seen)) continue;
      column.first_sample = std::min(column.first_sample, seen.first_sample);
      if (seen.members == rest.members && kind != "audio" && kind != "text") column.name = suffix;
    }
    if (column.first_sample == samples_) column.first_sample = rest.first_sample;
    if (std::ranges::count(columns, column.name, &MemberColumn::name) > 0) column.name.insert(0, "other.");
    columns.push_back(std::move(column));
  }
  const auto audio = std::ranges::find(columns, "audio", &MemberColumn::name);
  if (audio != columns.end()) std::rotate(columns.begin(), audio, audio + 1);
  return columns;
}

}  // namespace shardwave
