#pragma once

#include <optional>
#include <string>

namespace shardwave {

/// Empty if the variable is not set.
std::string text_from_environment(const char* name);

/// The whole number in an environment variable. Throws UsageError for anything else, or one below `least`.
std::optional<int> number_from_environment(const char* name, int least);

}  // namespace shardwave
