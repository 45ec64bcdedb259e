#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/tar/samples.h"

namespace shardwave {

/// Which member of each sample makes a column.
struct MemberColumn {
  std::string name;
  /// As MemberSuffix::kind.
  std::string kind;
  /// Its members have this whole suffix. Empty: they are those of the kind that no other column takes.
  std::string suffix;
  /// The first sample that has one.
  std::uint64_t first_sample = 0;
};

/// The member of `sample` in `column`, which is one of `all`. Throws DataError, naming `tar`, unless there
/// is exactly one and it can be read.
const TarMember& member_in(const MemberColumn& column, const std::vector<MemberColumn>& all,
                           const TarSample& sample, const std::string& tar);

/// Learns the columns from the samples. "a.mix.wav" beside "a.vocals.wav" are two columns, while "Track
/// 2.0.wav" and "Track 3.5.wav" are two rows of one, and only a look at all samples tells them apart.
class MemberCensus {
 public:
  /// Throws DataError beyond kMaxFields kinds.
  void add(const TarSample& sample);
  std::vector<MemberColumn> columns() const;

 private:
  struct Seen {
    std::string kind;
    std::uint64_t members = 0;
    /// The samples in which another member competes with it for the column of its kind.
    std::uint64_t contested = 0;
    std::uint64_t first_sample = 0;
  };

  std::uint64_t samples_ = 0;
  std::map<std::string, Seen> kinds_;
  /// Where names are full of dots, only the first kMaxFields suffixes and the contested ones.
  std::map<std::string, Seen> suffixes_;
};

}  // namespace shardwave
