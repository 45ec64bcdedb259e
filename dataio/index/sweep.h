#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/index/spot_check.h"

namespace shardwave {

class IoError;
class SourceWatch;

/// Goes through one rank's share of the files that samples have left out, from where earlier sweeps stopped.
/// One thread at a time.
class Sweep {
 public:
  /// One of the files that the sweep was given has changed, and it looks at no more of those.
  struct Finding {
    /// The position among the sweep's WatchedFiles.
    std::size_t set = 0;
    std::string path;
    /// Whether rows were to be read from it.
    bool was_read = false;
    /// Whether the next opening will find it too.
    bool is_noted = false;
  };

  Sweep(std::vector<WatchedFiles> sets, int rank, int world_size);

  bool is_done() const;
  /// Looks at one file, and adds to `findings`. A look-up that fails tells nothing, and is passed over.
  void step(std::vector<Finding>& findings);
  /// Leaves word for later sweeps.
  void note_progress() const;

 private:
  std::vector<WatchedFiles> sets_;
  std::uint64_t rank_;
  std::uint64_t world_size_;
  std::uint64_t key_ = 0;
  /// Each round takes one file of each set, so that a large set does not keep the small ones waiting.
  std::uint64_t earlier_rounds_ = 0;
  std::uint64_t round_ = 0;
  /// The sets that this round has yet to visit, from the back, and those that the next one will.
  std::vector<std::size_t> due_;
  std::vector<std::size_t> later_;
};

/// If `path` is a data file of `watch`, which may be null, and has changed, notes that for the next opening.
/// Returns whether it did.
bool note_if_changed(const SourceWatch* watch, const std::string& path);

const char* remedy_for_change(bool is_noted);
/// For a failure whose file has been noted: throws it with the simpler remedy, if it has that of a change.
void throw_if_restart_helps(const IoError& failure);

}  // namespace shardwave
