#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// JSON text that is safe for a terminal. Non-finite numbers become null. A negative `indent` gives one line.
std::string to_text(const Json& value, int indent = -1);

/// Parses the whole of `text`, which came from `file`; throws DataError with the line of a syntax error.
Json parse_json(std::string_view text, const std::string& file);

/// Refuses `document` unless its "format" is `format` and its "version" is at most `newest`.
void check_format(const Json& document, std::string_view format, int newest, const std::string& file);

/// Hashes are stored as 16 hexadecimal digits, since many JSON readers round large integers.
std::string to_hex(std::uint64_t value);

}  // namespace shardwave
