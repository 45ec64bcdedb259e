#pragma once

#include <functional>
#include <future>

#include "shardwave/trainer/checkpoint/checkpoints.h"
#include "shardwave/trainer/distributed/team.h"

namespace shardwave {

/// Throws UsageError on all ranks unless they see rank 0's `checkpoints`.
void require_shared_folder(const Checkpoints& checkpoints, const Team& team);

/// Marks the state of a draft: a checkpoint that was made before its step's evaluation.
inline constexpr const char* kDraftKey = "before_evaluation";

/// Makes a checkpoint of files that are written.
using Commit = std::function<void(const CheckpointFiles&)>;

/// Writes one checkpoint at a time, on a thread of its own. With several parts, all ranks make the same
/// calls. A fault of that thread is thrown by the next call.
class Saver {
 public:
  /// Both outlive this object, whose end waits for the thread.
  Saver(const Checkpoints& checkpoints, const Team& team) : checkpoints_(checkpoints), team_(team) {}

  /// The one before is finished, and the arrays do not change until this one is. Only rank 0 has a `commit`.
  void start(std::int64_t step, CheckpointPart part, Commit commit);
  /// On rank 0: runs `work` on that thread once the checkpoint is committed.
  void then(std::function<void()> work);
  /// Whether the thread is still at work. For any rank alone.
  bool is_writing();
  /// Has rank 0 commit the parts, if some are waiting for that. It waits for those that are still being
  /// written.
  void commit_parts();
  /// On rank 0, the checkpoint is durable on return.
  void finish();

 private:
  void wait();
  /// Adds the other ranks' digests to `files_`.
  void exchange_digests();

  const Checkpoints& checkpoints_;
  const Team& team_;
  Commit commit_;
  CheckpointFiles files_;
  bool awaits_other_parts_ = false;
  /// Last, so that the thread ends before what it uses.
  std::future<void> work_;
};

}  // namespace shardwave
