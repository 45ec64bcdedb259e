#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// The `split` of the options is not used.
std::vector<Dataset> open_splits(const std::string& source, OpenOptions options);

/// Whether its rows are the files that lie in it, so that new files there would join them.
bool is_listed_folder(const std::filesystem::path& source);

/// What can be learnt of some columns without reading them all. Their identity misses data that was made
/// anew under the same names and sizes.
struct SourceState {
  /// The files that hold many rows, and those of some rows.
  std::vector<std::string> files;
  /// Of the identity, the times at which files were written, and bytes of some rows. Not of the mount point.
  std::uint64_t version = 0;
};

SourceState state_of(const Dataset& dataset, const std::vector<std::string>& columns);
/// For a copy that has only `metas` of the dataset's.
SourceState state_of(const Dataset& dataset, const std::vector<std::string>& columns, const Metas& metas);

/// Passes each file that holds the dataset's metas or many of its rows, and each that holds one row.
void for_each_file(const Dataset& dataset,
                   const std::function<void(const std::string&, const FileStamp&)>& take);

/// `hash` with a named column or split folded in. Prepared, overlaid and staged datasets store such hashes.
std::uint64_t with_part(std::uint64_t hash, std::string_view name, std::uint64_t identity);

}  // namespace shardwave
