#pragma once

#include "job.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/options/source_spec.h"
#include "values.h"

namespace shardwave::python {

struct OpenDataset {
  Dataset dataset;
  /// Of the observer that it was opened with.
  ChannelPtr channel;
};

}  // namespace shardwave::python
