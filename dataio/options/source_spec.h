#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/options/option.h"

namespace shardwave {

/// All that there is to say of one source of a job's data, as a value.
struct SourceSpec {
  std::filesystem::path path;
  OpenOptions open;
  /// Conditions for this source alone.
  std::vector<std::string> where;
  /// Its share of a mixture's draws, relative to the others.
  std::optional<double> weight;
};

OptionTable options_of(OpenOptions& options);
/// Those that are set, and the split if it is not "train".
OptionTable given_options(OpenOptions& options);
/// Its path, weight and conditions, and then the options for opening it.
OptionTable options_of(SourceSpec& spec);

Json to_json(SourceSpec spec);
SourceSpec source_spec_from(Json object);

}  // namespace shardwave
