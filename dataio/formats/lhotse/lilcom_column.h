#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// The float32 arrays whose lilcom codes are the rows of `bytes`. They may differ only in their first axis.
std::shared_ptr<const ArrayColumn> decoded_lilcom(std::shared_ptr<const ArrayColumn> bytes,
                                                  std::uint64_t rows, std::optional<Rate> rate);

}  // namespace shardwave
