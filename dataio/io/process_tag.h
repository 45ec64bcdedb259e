#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// Tells this process from all others, on any node. It can be part of a file's name, and has no dot.
const std::string& process_tag();

bool is_process_tag(std::string_view text);

/// False for a process of another node, of which nothing is known.
bool is_known_to_have_ended(std::string_view tag);

}  // namespace shardwave
