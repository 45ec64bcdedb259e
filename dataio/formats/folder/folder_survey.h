#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"

namespace shardwave {

/// What the names in a folder of audio tell of its layout. The listing keeps it.
struct FolderSurvey {
  /// Side files of one suffix that are not read.
  struct Unread {
    std::string first;
    std::uint64_t count = 0;
    /// Most are named after a clip.
    bool is_for_each_row = false;
    /// The first lies beside the clip that it is named after.
    bool is_beside = false;
  };

  /// Whether any side file is read; whether one gives the field "text"; whether a metadata table is among
  /// them.
  bool has_labels = false;
  bool has_text = false;
  bool has_metadata = false;
  /// A few of the JSON or YAML files that are read.
  std::vector<std::string> documents;
  std::vector<Unread> unread;

  /// Each file lies in one of several folders side by side, and nothing else could give it a label.
  bool has_classes = false;
  /// The splits of which that holds, if it does not of all, as when the test files have no classes.
  std::vector<std::string> splits_with_classes;
  /// Most folders have files such as mixture.wav or vocals.wav.
  bool has_stems = false;
  /// The files lie as VoxCeleb's do.
  bool has_speakers_and_videos = false;
};

/// `rows` are those of all splits.
FolderSurvey survey_folder(std::span<const std::string_view> rows, std::span<const std::string_view> sides,
                           bool rows_are_folders, const FolderSplits& splits);

void to_json(Json& json, const FolderSurvey& survey);
void from_json(const Json& json, FolderSurvey& survey);

}  // namespace shardwave
