#pragma once

#include <memory>

#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// The float32 arrays whose lilcom codes are the rows of `bytes`. The first readable one of a few tells the
/// number of axes.
std::shared_ptr<const ArrayColumn> decoded_lilcom(std::shared_ptr<const ArrayColumn> bytes,
                                                  std::uint64_t rows, std::optional<Rate> rate);

}  // namespace shardwave
