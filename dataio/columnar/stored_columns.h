#pragma once

#include <memory>

#include "shardwave/dataio/columnar/columnar_set.h"
#include "shardwave/dataio/table/column.h"

// `column` is one of the set's, and has the role that the name says.
namespace shardwave::columnar {

using SetPtr = std::shared_ptr<const ColumnarSet>;

std::unique_ptr<AudioColumn> open_embedded_audio(SetPtr set, const StoredColumn& column,
                                                 const OpenOptions& options);
/// Arrays of uint8.
std::unique_ptr<ArrayColumn> open_embedded_bytes(SetPtr set, const StoredColumn& column,
                                                 const OpenOptions& options);
std::unique_ptr<ArrayColumn> open_number_lists(SetPtr set, const StoredColumn& column,
                                               const OpenOptions& options);
std::unique_ptr<AudioColumn> open_sample_lists(SetPtr set, const StoredColumn& column,
                                               const OpenOptions& options);

}  // namespace shardwave::columnar
