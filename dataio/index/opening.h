#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "shardwave/dataio/index/change_notes.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/io/path_memo.h"

// Every rank of a job opens the same sources at the same moment, and their look-ups all go to one server. So
// a loader's sources share a small number of them. docs/indexing.md tells how a change is noticed all the
// same.
namespace shardwave {

class SourceWatch;

/// The opening of one loader's sources. Thread-safe.
class Opening {
 public:
  explicit Opening(std::size_t sources);

  /// While it lives, the Datasets and columns that this thread opens belong to `opening`.
  class Scope {
   public:
    explicit Scope(std::shared_ptr<Opening> opening);
    /// For the work on one source. With null it does nothing, and within another such scope little.
    explicit Scope(const std::shared_ptr<SourceWatch>& watch);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    friend class Opening;
    friend class SourceWatch;

    std::shared_ptr<Opening> opening_;
    std::shared_ptr<SourceWatch> watch_;
    const Scope* outer_;
    std::optional<PathMemo::Use> use_;
  };

  /// Null outside a Scope.
  static std::shared_ptr<Opening> current();

  /// As they were when first asked for.
  const ChangeNotes& notes();

  /// Whether an index was found missing or outdated, which shows that a source is new or has changed.
  bool has_met_change() const { return has_met_change_; }
  void meet_change() { has_met_change_ = true; }

 private:
  friend class SourceWatch;

  std::uint64_t checks_per_source_;
  PathMemo memo_;
  std::once_flag reading_notes_;
  std::optional<ChangeNotes> notes_;
  std::atomic<bool> has_met_change_ = false;
};

/// One source's share of an Opening, and the files that its indexes rely on. Thread-safe.
class SourceWatch {
 public:
  explicit SourceWatch(std::shared_ptr<Opening> opening);

  /// Of the source that this thread is opening for a loader. Null if there is none.
  static SourceWatch* current();
  /// The same, or else a new one of the current Opening. Null outside a Scope.
  static std::shared_ptr<SourceWatch> for_new_source();

  Opening& opening() const { return *opening_; }
  const std::shared_ptr<Opening>& shared_opening() const { return opening_; }

  /// How many of these files to look at: half of what is left, since others may follow, and one at least. The
  /// same files always get the same answer.
  std::uint64_t allot(const WatchedFiles& files);
  /// Takes look-ups that are needed for something else out of what is left.
  void set_aside(std::uint64_t look_ups);
  /// Their sample, which may have been all of them, showed no change.
  void pass(WatchedFiles files, bool was_all);
  /// For the files of an index that has turned out to be outdated.
  void forget(std::uint64_t key);
  bool has_passed(const WatchedFiles& files) const;

  struct Passed {
    WatchedFiles files;
    bool was_all = false;
  };
  std::vector<Passed> passed() const;

 private:
  std::shared_ptr<Opening> opening_;
  mutable std::mutex mutex_;
  std::uint64_t checks_left_;
  std::map<std::uint64_t, std::uint64_t> allotted_;
  std::map<std::uint64_t, Passed> passed_;
};

}  // namespace shardwave
