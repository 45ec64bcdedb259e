#pragma once

#include <memory>

#include "shardwave/dataio/columns/stems.h"
#include "shardwave/dataio/formats/dataset_json/section.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// `column` with what its section says of time: "rate", "time_axis", and "length_field" or "duration_field",
/// to which each row is then cut. Unchanged if it says nothing. Arrays with a rate that run along the
/// recordings of `mixture`, which may be unset, are cut as it is.
LazyColumn with_timing(LazyColumn column, const Section& section, const std::shared_ptr<const Metas>& metas,
                       const OpenMixture& mixture);

}  // namespace shardwave
