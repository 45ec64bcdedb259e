#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "shardwave/dataio/columnar/values/columnar_file.h"
#include "shardwave/dataio/io/byte_source.h"

// All of these throw DataErrors without a place.
namespace shardwave::columnar {

/// Reads the footer.
std::unique_ptr<ColumnarFile> open_parquet(const ByteSourcePtr& file);

/// For the plan of a Slab.
void scan_parquet_blobs(const ByteSource& file, std::string_view plan, const TakeBlob& take);
void scan_parquet_lists(const ByteSource& file, std::string_view plan, const TakeList& take);

/// Fills `out` with the numbers, of `width` bytes each, of a piece that is not plain, from its `first` on.
void unpack_list_piece(const ListPiece& piece, std::string_view stored, std::string_view dictionary,
                       std::uint32_t width, std::uint64_t first, std::span<char> out);

}  // namespace shardwave::columnar
