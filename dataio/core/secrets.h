#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// `text` with *** for the user, password and query string of each URL in it.
std::string without_secrets(std::string_view text);

}  // namespace shardwave
