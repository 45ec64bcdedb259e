#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

// What a format is. docs/contributing.md tells how to add one.
namespace shardwave {

class Section;

/// The ids of members of OpenOptions.
using OptionIds = std::vector<std::string_view>;

/// `ids`, and those of the options that tell how a manifest's fields are read.
OptionIds with_field_options(OptionIds ids);

/// A source whose format is known, but which has not been indexed yet.
struct Source {
  std::vector<std::string> splits{"train"};
  /// Those of its format's options that this source cannot act on.
  OptionIds declines;
  /// Opens the split named in the options with which the source was recognised.
  std::function<Table()> open_split;
};

/// One split of another source, of any format, on which a source builds.
struct Parent {
  std::string source;
  /// With its metas, columns, group field and share.
  Table table;
  /// As find_changed_column().
  std::function<std::optional<std::string>(const Section& record)> changed_column;
};
using OpenParent = Parent (*)(const std::string& source, const OpenOptions& options);

/// What the user named, with a first look at it.
struct Candidate {
  std::string path;
  /// A pattern is kMissing, and nothing is kOther.
  EntryKind kind = EntryKind::kMissing;
  /// The first few thousand bytes of a file.
  std::string head;
  const FileStore* store = nullptr;
  OpenParent open_parent = nullptr;
};

struct Format {
  /// As in "a URL may name a ... file".
  std::string_view name;
  /// Gives nothing for a candidate of another format, and throws for one of its own that cannot be used.
  std::optional<Source> (*recognise)(const Candidate& candidate, const OpenOptions& options) = nullptr;
  /// Which it takes of the options that not all sources take. The others are refused.
  OptionIds options;
  /// It lists folders or looks for files in several places, so it is not asked in a store that cannot list.
  bool needs_listing = false;
  /// Its sources open with the split "all", though they do not list it.
  bool joins_splits = false;
};

/// The layout of a source that is one file with one column. `column` lacks only its path; `metas` may be
/// empty.
FileLayout layout_of_file(const std::string& path, const std::string& name, Json column,
                          const std::string& metas, const OpenOptions& options);

}  // namespace shardwave
