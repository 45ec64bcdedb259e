#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// All that there is to say of a job's data, as a value. A run keeps its own in the file kDataSpecName.
struct DataSpec {
  std::vector<SourceSpec> sources;
  /// With the built-in transforms. Its `split` and `root` are not used, since each source has its own.
  LoaderOptions loader;
};

inline constexpr const char* kDataSpecName = "data.json";

/// Only what differs from the defaults is written. docs/loader.md has the format.
Json to_json(DataSpec spec);
/// `file` is where the document came from.
DataSpec data_spec_from(const Json& document, const std::string& file);

LoaderSource open_source(SourceSpec spec, const Observer& observer);
std::vector<LoaderSource> open_sources(const DataSpec& spec);

}  // namespace shardwave
