#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "shardwave/dataio/index/spot_check.h"

// What running loaders leave in the index folder for later ones. All of it is only a hint where to look, so
// it needs no locks, and nothing here throws for a file that cannot be read or written.
namespace shardwave {

/// The files in which somebody has seen a change.
class ChangeNotes {
 public:
  /// Reads them all with one look-up.
  ChangeNotes();

  std::vector<std::uint64_t> among(const WatchedFiles& files) const;

 private:
  std::multimap<std::uint64_t, std::uint64_t> positions_;
};

/// False if the note could not be kept.
bool note_change(const WatchedFiles& files, std::uint64_t position);
/// For a note that no longer shows a change, and would cost each later start a look-up.
void forget_change(const WatchedFiles& files, std::uint64_t position);

/// How many rounds the sweeps with this key have made so far.
std::uint64_t swept_rounds(std::uint64_t key);
void note_swept_rounds(std::uint64_t key, std::uint64_t rounds);

}  // namespace shardwave
