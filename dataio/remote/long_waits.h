#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// A server's rate limit holds up all of a process's sources, so no source's Observer is told of it. `warn`
/// may be called from any thread, until the process ends.
void report_long_waits_to(void (*warn)(std::string_view));

/// A request is about to wait as `server` has asked. Of requests that wait together, one is reported.
void note_asked_wait(const std::string& server, double seconds, std::string_view remedy);

}  // namespace shardwave
