#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/formats/hdf5/hdf5_index.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// An HDF5 group in which the metas name an array, or a part of one, for each row.
struct Traces {
  std::string path;
  std::string group;
  std::shared_ptr<const Metas> metas;
  /// What `metas` were selected from, or the same.
  std::shared_ptr<const Metas> all_metas;
  bool channels_last = false;
};

/// One for each row, in the section "traces". Its texts are in "text".
struct TraceRecord {
  static constexpr std::size_t kMostAxes = 3;

  /// In the ArrayTable of the same index.
  std::uint64_t array = 0;
  std::uint64_t axes = 0;
  std::array<std::int64_t, kMostAxes> start{};
  std::array<std::int64_t, kMostAxes> count{};
  std::int64_t channels = 0;
  std::int64_t frames = 0;
  /// A letter for each channel. Empty if nothing states them.
  TextRef components;
  /// Empty unless the row cannot be read: the finding, a zero byte, and the remedy.
  TextRef fault;
};

/// Looks up every trace once. The summary describes the column.
Hdf5Index index_traces(const Traces& traces, const OpenOptions& options);

}  // namespace shardwave
