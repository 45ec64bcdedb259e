#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/io/busy_marker.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/sharder/job/plan.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

/// The writing of a dataset in parts, by one process or by many, each of which may be killed and run again.
/// The plan and a record of each finished part lie in a hidden folder until the dataset is published.
class PackJob {
 public:
  /// Creates `out`, and refuses it if it holds anything but a dataset of ours, finished or not. Until begin()
  /// returns, other processes wait.
  PackJob(FileSystem& fs, std::filesystem::path out, Observer observer);
  PackJob(const PackJob&) = delete;
  PackJob& operator=(const PackJob&) = delete;
  /// Removes the hidden folder if it has the turn and there is no work to resume.
  ~PackJob();

  const std::filesystem::path& work_folder() const { return work_; }
  /// The recipe of what `out` holds or has begun, or null. It takes no lock, and changes nothing.
  static Json recipe_in(const std::filesystem::path& out);

  /// The dataset.json, if there is one.
  const std::optional<Json>& published() const { return published_; }

  /// Resumes the plan for `recipe`, or makes it. What was begun for another recipe is discarded if only its
  /// "source" differs or if nothing of it is finished, and refused otherwise. `outputs` are the files,
  /// besides shards, that the merge may write.
  void begin(const Json& recipe, const std::vector<std::string>& outputs,
             const std::function<Plan()>& make_plan);

  const std::vector<Part>& parts() const { return parts_; }
  std::vector<PlannedRow> rows_of(std::uint64_t part) const;
  /// Its number in the names of shards, which goes on from those that are published.
  std::uint64_t number_of(std::uint64_t part) const { return first_number_ + part; }

  /// The task's parts that are not finished, which it then has to itself.
  std::vector<std::uint64_t> claim(const Share& task);
  void finish(std::uint64_t part, const Json& record);

  /// Counts the parts that are not finished. If there are none and nobody has published yet, it passes the
  /// plan's notes to `merge`, publishes the description that this returns, and removes the hidden folder.
  std::uint64_t merge_if_complete(const std::function<Json(const Json& notes)>& merge);
  /// For `merge`.
  Json record_of(std::uint64_t part) const;
  /// For `merge`, when the parts came to nothing and must not stand in the way of other options.
  void forget_parts() const;

 private:
  void take_turn();
  bool try_turn();
  bool is_still_planned() const;
  void remove_temporaries() const;
  void leave();
  void remove_work_but(std::string_view kept) const;
  void look_at_output();
  void discard_other_plan(const Json& stored, const Json& recipe);
  std::vector<std::string> unpublished_files(const std::vector<std::string>& outputs) const;
  std::vector<bool> finished_parts() const;
  bool lock_all_parts() const;

  FileSystem& fs_;
  std::filesystem::path out_;
  std::filesystem::path work_;
  Observer observer_;
  /// Byte 0 is the turn to plan or merge, and each part has one after it.
  std::optional<File> lock_;
  /// These say the same to the nodes that the lock does not reach.
  std::unique_ptr<BusyMarker> turn_;
  std::unique_ptr<BusyMarker> claim_;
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
