#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/manifest/files_by_name.h"
#include "shardwave/dataio/formats/manifest/manifest_audio.h"
#include "shardwave/dataio/table/metas.h"

// Tables whose rows give their files only in part: by an id, or a name without its folder.
namespace shardwave {

/// A field, and the files that its values name.
struct IdJoin {
  std::string field;
  FilesByName files;

  /// Its paths start at the folder of `files`, and it has no spans. `metas` may be some of the joined rows.
  ManifestAudio audio(const std::shared_ptr<const Metas>& metas) const;
};

struct JoinRequest {
  /// Absolute.
  std::filesystem::path table;
  std::vector<std::filesystem::path> folders;
  std::vector<std::string> fields;
  /// If not, a field must name half of the files, or a file in half of the rows.
  bool is_field_known = false;
};

/// The field and folder that match the most files. Empty if none match, or, with a warning that has the
/// options to choose by, if several do.
std::optional<IdJoin> join_ids_to_files(const Metas& metas, const JoinRequest& request,
                                        const OpenOptions& options);

}  // namespace shardwave
