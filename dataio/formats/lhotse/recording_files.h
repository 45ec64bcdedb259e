#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/columns/time_span.h"
#include "shardwave/dataio/formats/lhotse/cut_fields.h"

namespace shardwave {

/// Some channels of one of a recording's sources.
struct RecordingFile {
  std::string path;
  ChannelChoice choice;
  int channels = 0;
};

/// The files that have the channels which a cut names, in the recording's order. A null `channel` means all.
/// There is one at least.
std::vector<RecordingFile> files_of_recording(const CutFields& fields, const Json& recording,
                                              const Json& channel);

}  // namespace shardwave
