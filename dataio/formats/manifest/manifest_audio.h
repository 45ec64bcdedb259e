#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// How the rows of a manifest name their audio. The functions are thread-safe and throw DataError.
struct ManifestAudio {
  /// Changes with whatever changes the paths.
  std::string key;
  /// As it is written.
  std::function<std::string(std::uint64_t row)> path_of;
  RowSpans spans;
};

/// Whether each of a few files is as long as its row's span, so that the span can only tell its origin.
bool are_cut_already(const std::string& manifest, const Metas& metas, const ManifestAudio& audio,
                     const OpenOptions& options);

/// The column "audio". No audio file is touched before it is opened. `plain` gives paths as they are written,
/// and is let go once the column is open.
LazyColumn manifest_audio_column(const std::string& manifest, const std::shared_ptr<const Metas>& metas,
                                 const ManifestAudio& audio, const OpenOptions& options,
                                 PlainRows plain = {});

}  // namespace shardwave
