#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// Which of the OpenOptions that only some sources need a source acts on. The others are refused.
struct OptionsTaken {
  bool root = false;
  bool fields = false;
  bool metas = false;
  /// dataset_key, channels_last and max_samples.
  bool hdf5 = false;
};

/// A source whose kind is known, but which has not been indexed yet.
struct Source {
  std::vector<std::string> splits{"train"};
  OptionsTaken takes;
  /// Opens the split named in the options with which the source was recognised.
  std::function<Table()> open_split;
};

/// What the user named, with a first look at it.
struct Candidate {
  enum class Kind : std::uint8_t { kMissing, kFolder, kFile };

  std::string path;
  /// A pattern is kMissing.
  Kind kind = Kind::kMissing;
  /// The first few thousand bytes of a file.
  std::string head;
};

/// The layout of a source that is one file with one column. `column` lacks only its path; `metas` may be
/// empty.
FileLayout layout_of_file(const std::string& path, const std::string& name, Json column,
                          const std::string& metas, const OpenOptions& options);

/// Whether it is a folder, or a URL with a dataset.json below it.
bool is_folder_source(const std::string& source);

/// Tells the kind of a source by its content. Throws DataError or IoError if it is of none.
Source recognise_source(const std::string& source, const OpenOptions& options);

}  // namespace shardwave
