#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace shardwave {

constexpr const char* kLoopback = "127.0.0.1";

/// A listening socket, which the caller owns. Throws std::system_error.
int listen_on_loopback(std::uint16_t port);

/// The two ends of a connection, as numeric addresses.
struct Route {
  std::string from;
  std::string to;
};

/// How this machine would reach `host`, over IPv4 if it can. Nothing is sent there. Empty if that is over
/// loopback, or not at all.
std::optional<Route> route_to(const std::string& host);

}  // namespace shardwave
