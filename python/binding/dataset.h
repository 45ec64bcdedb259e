#pragma once

#include "job.h"
#include "shardwave/dataio/audio/convert/convert.h"
#include "shardwave/dataio/dataset.h"
#include "values.h"

namespace shardwave::python {

struct OpenDataset {
  Dataset dataset;
  /// Of the observer that it was opened with.
  ChannelPtr channel;
};

/// All but the split.
OpenOptions take_open_options(Keywords& keywords, const ChannelPtr& channel);
AudioTarget take_audio_target(Keywords& keywords);

}  // namespace shardwave::python
