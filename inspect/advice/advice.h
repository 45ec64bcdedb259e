#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// How a source could be opened, if it does not open as it is or if that leaves something out.
struct Advice {
  struct Found {
    std::string name;
    std::string what;
  };

  std::vector<Found> found;
  /// Each is a source with its flags, as separate words.
  std::vector<std::vector<std::string>> ways;
  /// The text of a dataset.json, and where it belongs. Empty if none would help.
  std::string description;
  std::filesystem::path description_file;
  /// What the user has to check in it.
  std::string caveat;
};

/// For an HDF5 file with several arrays, and for a folder of memmaps or HDF5 files. Empty where
/// there is nothing to suggest.
std::optional<Advice> advise(const std::string& source);

/// For a folder of audio that opens with this split: the files in it that may hold labels and are not read,
/// and other ways to open it. Empty where there is nothing to say.
std::optional<Advice> advise_on_layout(const std::string& source, const std::string& split,
                                       const OpenOptions& options);

void to_json(Json& json, const Advice& advice);

}  // namespace shardwave
