#pragma once

#include <string>

#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/folder/folder_survey.h"
#include "shardwave/dataio/metas/derived_metas.h"

namespace shardwave {

/// The rows of a folder source, whose own field is their relative path.
struct RowsOfFolder {
  std::string folder;
  FolderListing listing;
  FolderSurvey survey;
  /// As it is on disk.
  TextOfRow path_of;
  bool are_folders = false;
};

/// Gives `table` the field "folder", the labels in side files and the column "text". Warns of side files that
/// are not read.
void add_folder_fields(Table& table, const RowsOfFolder& rows, const OpenOptions& options);

}  // namespace shardwave
