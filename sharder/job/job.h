#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/io/busy_marker.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/sharder/job/plan.h"

namespace shardwave {

/// Makes a job write a node's copy, and not a dataset. The folder may hold other files, so the job deletes
/// and refuses none there. One process does all the work, and the others wait for as long as its Job lives.
struct NodeCopy {
  std::chrono::duration<double> timeout{};
};

/// The writing of a folder in parts, by one process or by many, each of which may be killed and run again.
/// The plan and a record of each finished part lie in a hidden folder until dataset.json is published.
class Job {
 public:
  /// Creates `out`, and waits for the turn: until run() has a plan, no other process changes the folder. That
  /// of a dataset is refused if it holds anything but a dataset of ours, finished or not.
  Job(FileSystem& fs, std::filesystem::path out, Observer observer, std::optional<NodeCopy> copy = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Removes its hidden files if it has the turn and there is no work to resume.
  ~Job();

  /// The recipe of the dataset that `out` holds or has begun, or null. It takes no lock, and changes nothing.
  static Json recipe_in(const std::filesystem::path& out);

  FileSystem& fs() const { return fs_; }
  const std::filesystem::path& out() const { return out_; }
  /// Also for a plan's files that last no longer than the job.
  const std::filesystem::path& work_folder() const { return work_; }
  /// A dataset's dataset.json, if there is one. New parts are added to it.
  const std::optional<Json>& published() const { return published_; }
  /// Whether another process was at work on the node's copy when this one came.
  bool has_waited() const { return has_waited_; }

  /// Begins or resumes the plan, writes the task's parts, and publishes the result if no other part is left.
  /// Returns how many are. Call it once.
  std::uint64_t run(const Plan& plan);
  /// For a node's copy. If `work` throws an Error, so do the processes that were waiting to do the work with
  /// the same `fingerprint`, without trying it.
  void share_outcome(const std::string& fingerprint, const std::function<void()>& work) const;

  // For the functions of a plan.
  const std::vector<Part>& parts() const { return parts_; }
  std::vector<PlannedRow> rows_of(std::uint64_t part) const;
  std::uint64_t rows_in(const std::vector<std::uint64_t>& parts) const;
  /// Its number in the names of shards, which goes on from those that are published.
  std::uint64_t number_of(std::uint64_t part) const { return first_number_ + part; }
  Json notes() const;
  /// The part's files must be durable by now. Thread-safe.
  void finish(std::uint64_t part, const Json& record) const;
  Json record_of(std::uint64_t part) const;
  /// Makes a part unfinished again.
  void forget(std::uint64_t part) const;

 private:
  [[noreturn]] void throw_busy() const;
  bool try_turn(std::chrono::milliseconds patience);
  void take_turn();
  void look_at_output();
  void leave();

  std::vector<std::string> names_in_dataset() const;
  std::vector<std::string> unpublished_files(const std::vector<std::string>& outputs) const;
  void remove_temporaries() const;
  void remove_work_but(std::string_view kept) const;
  bool lock_all_parts() const;
  void discard_other_plan(const Json& stored, const Json& recipe);
  void begin(const Plan& plan);

  std::vector<bool> finished_parts() const;
  bool is_still_planned() const;
  std::vector<std::uint64_t> claim(const Share& task);
  std::uint64_t publish_if_complete(const Plan& plan);

  FileSystem& fs_;
  std::filesystem::path out_;
  Observer observer_;
  std::optional<NodeCopy> copy_;
  /// The first has the lock. They are one folder for a dataset, but that of a copy outlasts its jobs.
  std::filesystem::path hidden_;
  std::filesystem::path work_;
  /// Byte 0 is the turn to plan or merge, and each part has one after it.
  std::optional<File> lock_;
  /// These say the same of a dataset to the nodes that the lock does not reach.
  std::unique_ptr<BusyMarker> turn_;
  std::unique_ptr<BusyMarker> claim_;
  bool has_turn_ = false;
  bool has_waited_ = false;
  Json earlier_failure_;
  /// What plan.json holds.
  Json head_;
  std::optional<Json> published_;
  std::uint64_t first_number_ = 0;
  std::vector<Part> parts_;
};

/// Throws UsageError, which says what differs, unless the dataset in `out` was made to that recipe.
void require_same_recipe(const Json& stored, const Json& wanted, const std::filesystem::path& out,
                         const std::string& remedy);

}  // namespace shardwave
