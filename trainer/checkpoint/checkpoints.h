#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/trainer/checkpoint/safetensors.h"

namespace shardwave {

/// Each group is stored as a safetensors file, or as one for each part.
using TensorGroups = std::map<std::string, NamedArrays>;

/// What one rank stores. Without sharding there is one part, which has everything.
struct CheckpointPart {
  int index = 0;
  int count = 1;
  TensorGroups groups;
  /// By group and name, for the arrays that are runs of a tensor's values.
  std::map<std::string, std::map<std::string, Shape>> whole_shapes;
};

struct CheckpointFiles {
  int parts = 1;
  std::map<std::string, FileDigest> digests;
};

std::string part_file_name(const std::string& group, int index, int count);

/// A checkpoint whose files all match their checksums.
struct Checkpoint {
  std::filesystem::path folder;
  std::int64_t step = 0;
  Json state;
  int parts = 1;

  std::vector<std::filesystem::path> files_of(const std::string& group) const;
  bool has(const std::string& group) const { return stamp_of(files_of(group).front()).has_value(); }
  SafetensorsFile open(const std::string& group) const { return SafetensorsFile::joined(files_of(group)); }
  /// Fills the arrays of `groups`.
  void read(const TensorGroups& groups) const;
};

/// The checkpoint at `path`, or the newest whole one of the run there. Throws if there is none.
Checkpoint find_checkpoint(const std::filesystem::path& path, const Observer& observer);

/// The run folder that holds it. Empty if it was copied elsewhere.
std::filesystem::path run_of(const Checkpoint& checkpoint);
bool is_checkpoint(const std::filesystem::path& folder);

/// As checkpoint.json records a file.
Json to_json(const FileDigest& digest);
/// Whether the file still is what `recorded` says.
bool is_intact(const std::filesystem::path& file, const Json& recorded);

/// A run's checkpoints. Only the holder of the run folder's lock may change them.
class Checkpoints {
 public:
  Checkpoints(FileSystem& fs, std::filesystem::path folder);  // `fs` outlives this object.

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path folder_of(std::int64_t step) const;
  /// Oldest first, damaged ones included.
  std::vector<std::int64_t> steps() const;

  /// The newest whole checkpoint, with a warning for each damaged one after it. Throws DataError if there are
  /// only damaged ones, since starting afresh would throw the run away. Changes nothing.
  std::optional<Checkpoint> newest(const Observer& observer) const;

  /// The three steps of saving, of which any rank may take the second. The checkpoint appears whole or not at
  /// all, and is durable once commit() returns.
  void begin(std::int64_t step) const;
  CheckpointFiles write(std::int64_t step, const CheckpointPart& part) const;
  void commit(std::int64_t step, const CheckpointFiles& files, const Json& state) const;

  /// Gives a whole checkpoint another state, atomically.
  void restate(std::int64_t step, const Json& state) const;

  /// Deletes the checkpoint's own files. The folder stays if the user has put others there.
  void remove(std::int64_t step) const;
  /// Removes all but the newest `count` and those that are `spared`; 0 keeps all.
  void keep_newest(std::int64_t count, const std::function<bool(std::int64_t)>& spared = {}) const;

  /// Before training goes on from `step`: deletes unfinished checkpoints, and renames later ones to
  /// damaged-*.
  void clear_after(std::int64_t step) const;

 private:
  FileSystem& fs_;
  std::filesystem::path folder_;
};

}  // namespace shardwave
