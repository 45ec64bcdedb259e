#pragma once

#include <memory>
#include <string_view>

#include "shardwave/dataio/columnar/values/columnar_file.h"
#include "shardwave/dataio/columnar/values/places.h"

// Parquet and Arrow behind one set of calls. Those that read throw DataErrors without a place.
namespace shardwave::columnar {

bool has_columnar_suffix(std::string_view name);
/// By its name, or by its first bytes. A stream of Arrow has only its name to show.
bool is_columnar_file(std::string_view name, std::string_view head);

std::unique_ptr<ColumnarFile> open_columnar_file(const ByteSourcePtr& file);

/// Each calls `take` once for each row of the slab with that plan.
void scan_blobs(const ByteSource& file, std::string_view plan, const TakeBlob& take);
void scan_lists(const ByteSource& file, std::string_view plan, const TakeList& take);

/// Some numbers of a row, counted in the order of its pieces.
struct NumbersOfRow {
  const NumberList& list;
  const ByteSourcePtr& file;
  const PageMemory& memory;
  /// Of a number as it is stored.
  std::uint32_t width = 0;

  void read(std::uint64_t first, std::span<char> out) const;
  void will_read(Range numbers) const;
};

}  // namespace shardwave::columnar
