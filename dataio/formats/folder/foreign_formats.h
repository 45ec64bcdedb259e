#pragma once

#include <optional>
#include <string_view>

#include "shardwave/dataio/table/format.h"

// Well-known kinds of file that are no source, so that a refusal can say what they are.
namespace shardwave {

struct ForeignFormat {
  /// Completes "is ...", as in "a TFRecord file".
  std::string_view name;
  std::string_view remedy;
  /// It opens as a table where its cells are parted by tabs or commas.
  bool may_be_table = false;
  /// Manifests are often saved so, and the name of the format then tells nothing.
  bool is_any_text = false;
};

/// By the file's first bytes, else by its name. `head` may be empty.
std::optional<ForeignFormat> foreign_format_of(std::string_view path, std::string_view head);

/// Throws DataError if the candidate is such a file. `may_be_table`: it may yet be asked as a manifest.
void refuse_foreign_format(const Candidate& file, bool may_be_table);

}  // namespace shardwave
