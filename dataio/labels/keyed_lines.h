#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/byte_source.h"

// Tables without a header or quoting, in which each line starts with an id.
namespace shardwave {

inline constexpr std::string_view kBlanks = " \t";

/// Gives `take` each line that is not blank, trimmed and with its number. Throws DataError, with the line,
/// for what is not text or is longer than kMaxLineBytes.
void for_each_line(const ByteSourcePtr& file,
                   const std::function<void(std::string_view line, std::uint64_t number)>& take);

/// At most `most` trimmed cells, of which the last has the rest of the line. Each of `separators` ends a
/// cell; if a space is among them, a run of blanks counts once.
std::vector<std::string_view> cells_of(std::string_view line, std::string_view separators, std::size_t most);

/// The last part of a path, without the suffix of audio.
std::string_view clip_name_of(std::string_view path);

}  // namespace shardwave
