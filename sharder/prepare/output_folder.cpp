#include "shardwave/sharder/prepare/output_folder.h"

#include <fcntl.h>

#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/described/description.h"
#include "shardwave/dataio/io/text_stream.h"

namespace shardwave {

namespace fs = std::filesystem;

OutputFolder::OutputFolder(FileSystem& fs, fs::path path) : fs_(fs), path_(std::move(path)) {
  make_folders(path_);
  const fs::path marker = path_ / kUnfinishedMarkerName;
  // The marker is looked for last, since another process creates it before all else.
  if (!fs::is_empty(path_) && !stamp_of(marker)) {
    if (is_finished()) return;
    throw UsageError({.file = path_}, "is not empty, and is not a prepared dataset",
                     "name a new or empty folder");
  }
  if (!marker_.emplace(marker, O_RDWR | O_CREAT).lock(std::chrono::seconds(2))) {
    throw IoError({.file = path_}, "another `prepare` is writing here",
                  "wait for it, or name another folder");
  }
  if (is_finished()) {
    fs::remove(marker);
    return;
  }
  fs_.sync_folder(path_);
  remove_leftovers();
}

bool OutputFolder::is_finished() const { return stamp_of(path_ / kDescriptionName).has_value(); }

void OutputFolder::remove_leftovers() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".shard") || name.ends_with(".shard.partial")) fs::remove(entry);
  }
}

std::optional<Json> OutputFolder::description() const {
  if (!is_finished()) return std::nullopt;
  const fs::path file = path_ / kDescriptionName;
  Json description = parse_json(read_text_file(file), file);
  check_format(description, kDescriptionFormat, kDescriptionVersion, file);
  return description;
}

void OutputFolder::publish(const Json& description) {
  write_atomically(fs_, path_ / kDescriptionName, bytes_of(to_text(description, 1) + "\n"));
  fs::remove(path_ / kUnfinishedMarkerName);
}

}  // namespace shardwave
