#pragma once

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/formats/folder/side_files.h"
#include "shardwave/dataio/labels/label_writer.h"

namespace shardwave {

struct FolderPaths {
  /// The audio files of all splits.
  RelativePaths files;
  /// Some of those, or folders.
  RelativePaths rows;
  RelativePaths sides;
  bool rows_are_folders = false;
};

/// Reads the side files that belong to the rows. A damaged one becomes a fault of its rows' labels.
void write_side_labels(const FolderPaths& paths, LabelWriter& writer, const Observer& observer);

}  // namespace shardwave
