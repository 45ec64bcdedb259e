#pragma once

#include <cstdint>
#include <string>

namespace shardwave {

/// Where ranks that an outside launcher started find each other.
struct Rendezvous {
  std::string host;
  std::uint16_t port = 0;
  /// Otherwise rank 0 has to serve the key-value store.
  bool served_by_launcher = false;
  /// Differs between restarts, since a launcher's store still holds the addresses of the dead ranks.
  std::string key_prefix;
};

/// Reads the variables that torchrun sets. Throws UsageError if one is missing or makes no sense.
Rendezvous rendezvous_from_environment();

}  // namespace shardwave
