#pragma once

#include <filesystem>

#include "shardwave/dataio/formats/dataset_json/section.h"
#include "shardwave/dataio/table/format.h"

// A dataset.json may take its rows and first columns from another source: its "parent".
namespace shardwave {

/// The section "parent" of a dataset.json in `folder`, for a source opened with those options.
Json describe_parent(const std::string& source, const OpenOptions& options,
                     const std::filesystem::path& folder);

/// Opens the split that `options` name.
Parent open_parent(const Section& parent, const OpenOptions& options, OpenParent open_other);

}  // namespace shardwave
