#pragma once

#include <filesystem>
#include <optional>

#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/formats/dataset_json/section.h"

// A dataset.json may take its rows and first columns from another source: its "parent".
namespace shardwave {

/// The section "parent" of a dataset.json in `folder`, for a source opened with those options.
Json describe_parent(const std::string& source, const OpenOptions& options,
                     const std::filesystem::path& folder);

/// For the key "made_from" of that section: what these columns of one split hold now.
Json describe_contents(const Dataset& split, const std::vector<std::string>& columns,
                       const Observer& observer);

/// One of those columns, if `parent` has other content in it now.
std::optional<std::string> find_changed_column(const Section& section, const Dataset& parent,
                                               const Observer& observer);

/// Opens the split that `options` name.
Dataset open_parent(const Section& parent, const OpenOptions& options);

}  // namespace shardwave
