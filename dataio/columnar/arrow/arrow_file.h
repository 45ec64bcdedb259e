#pragma once

#include <memory>
#include <string_view>

#include "shardwave/dataio/columnar/values/columnar_file.h"
#include "shardwave/dataio/io/byte_source.h"

// All of these throw DataErrors without a place.
namespace shardwave::columnar {

/// Arrow's file format, which Feather also is, or its stream format. It reads the header of each batch.
std::unique_ptr<ColumnarFile> open_arrow(const ByteSourcePtr& file);

/// For the plan of a Slab.
void scan_arrow_blobs(const ByteSource& file, std::string_view plan, const TakeBlob& take);
void scan_arrow_lists(const ByteSource& file, std::string_view plan, const TakeList& take);

}  // namespace shardwave::columnar
