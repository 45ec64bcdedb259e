#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/formats/tar/tar_members.h"

// WebDataset's convention: the members of a tar whose names agree up to the first dot are one sample.
namespace shardwave {

using TarSample = std::vector<TarMember>;

/// Lhotse's Shar has one member of data for each id, and ids may hold dots.
enum class MemberKeys : std::uint8_t { kToFirstDot, kToLastDot };

/// "d.v1/Track 2" for "d.v1/Track 2.0.wav": a dot in a folder does not count.
std::string_view key_of_member(std::string_view name, MemberKeys keys = MemberKeys::kToFirstDot);

/// What the rest of a member's name says, in lower case.
struct MemberSuffix {
  explicit MemberSuffix(std::string_view name);

  /// "mix.flac".
  std::string whole;
  /// "audio", "text" or else the last suffix, such as "npy".
  std::string kind;
  /// Whether something, like "mix", precedes the last suffix.
  bool labelled = false;

  /// Whether it goes into the row's metas and not into a column.
  bool holds_fields() const;
};

/// How often something occurs that the user should hear of, and where first.
struct TarOddity {
  std::uint64_t count = 0;
  std::string first;

  void add(std::string_view where) {
    if (count++ == 0) first = where;
  }
};

struct GroupedMembers {
  /// In the order of their first members.
  std::vector<TarSample> samples;
  /// Members that were joined to their sample across others.
  TarOddity apart;
  /// Members whose name came before. Each starts a new sample.
  TarOddity repeated;
  /// Members that belong to no sample.
  TarOddity without_suffix;
};

/// Hidden files and Apple's resource forks are left out.
GroupedMembers group_members(const std::vector<TarMember>& members, MemberKeys keys);

/// The object that a sample's JSON and class members add up to. `read` gives a member's bytes. Throws
/// DataError, naming `tar` and the member.
Json fields_of_sample(const TarSample& sample, const std::string& tar,
                      const std::function<std::string(const TarMember&)>& read);

}  // namespace shardwave
