#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// What starts every string in the result of tag_python_json().
inline constexpr char kStringTag = 's';
inline constexpr char kNumberTag = 'n';

/// Python writes more than strict JSON allows: NaN, Infinity, numbers of any size and lone surrogates. This
/// turns such numbers into strings, tagged to tell them from real ones, and such surrogates into U+FFFD.
/// Every other fault in `text` stays one.
std::string tag_python_json(std::string_view text);

/// The value of a number that was turned into a string, without its tag.
double untagged_number(std::string_view text);

}  // namespace shardwave
