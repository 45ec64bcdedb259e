#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/io/byte_source.h"

// Guesses OpenOptions::rows.
namespace shardwave {

struct JsonOutline {
  /// With only the first few items of each list and object, and with 0 for each number.
  Json first_document;
  /// Nothing follows that document.
  bool is_lone = false;
  std::uint64_t bytes = 0;
};

/// Reads the first document in constant memory. Throws DataError.
JsonOutline outline_of_json(const ByteSourcePtr& source, const Observer& observer);

/// The ways to the rows of `document`: one if it is obvious, and none if nothing in it looks like clips.
std::vector<std::string> likely_rows(const Json& document);

/// The way to the rows of a file that is one object around them, such as {"data": [...]}. Empty for any other
/// file, and for an object that is a row itself. Throws DataError if there are several ways.
std::string rows_of_lone_document(const ByteSourcePtr& source, const Observer& observer);

/// "--rows 'a[]' or --rows 'b[]'".
std::string as_rows_options(const std::vector<std::string>& paths);

}  // namespace shardwave
