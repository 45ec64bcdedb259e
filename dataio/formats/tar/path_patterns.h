#pragma once

#include <string>
#include <vector>

namespace shardwave {

/// The names that `pattern` spells with ranges such as {000..127}, lists such as {a,b}, and "::" between
/// patterns, in that order. NeMo's _OP_ and _CL_ are braces too. Throws UsageError beyond kMaxTars names.
std::vector<std::string> expand_braces(const std::string& pattern);

/// The files that match the *, ? and [] in `pattern`, in byte order. Without these, or if it is the name of
/// a file, `pattern` itself.
std::vector<std::string> expand_wildcards(const std::string& pattern);

}  // namespace shardwave
