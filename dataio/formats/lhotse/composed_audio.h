#pragma once

#include <functional>
#include <memory>
#include <string>

#include "shardwave/dataio/columns/time_span.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// The files that cuts are made of, as rows of their own.
struct CutFiles {
  std::shared_ptr<const Metas> metas;
  std::function<std::string(std::uint64_t row)> path_of;
  SpanOf span_of;
};
/// Gives an audio column.
using OpenCutFiles = std::function<std::shared_ptr<const Column>(const CutFiles&)>;

/// The audio of cuts that are resampled, perturbed, padded, mixed or joined from several files. Null if all
/// are plain spans of one file.
std::shared_ptr<const Column> open_composed_audio(const std::string& manifest,
                                                  std::shared_ptr<const Metas> cuts,
                                                  const OpenCutFiles& open_files, const OpenOptions& options);

}  // namespace shardwave
