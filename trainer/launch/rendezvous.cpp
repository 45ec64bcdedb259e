#include "shardwave/trainer/launch/rendezvous.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Rendezvous rendezvous_from_environment() {
  Rendezvous meeting{.host = variable("MASTER_ADDR"),
                     .served_by_launcher = variable("TORCHELASTIC_USE_AGENT_STORE") == "True",
                     .key_prefix = "shardwave/attempt-" + variable("TORCHELASTIC_RESTART_COUNT")};
  const std::string port = variable("MASTER_PORT");
  if (meeting.host.empty() || port.empty()) {
    throw UsageError({}, "WORLD_SIZE asks for several ranks, but MASTER_ADDR or MASTER_PORT is not set",
                     "start the ranks with torchrun, or unset WORLD_SIZE and RANK and use --nproc");
  }
  const auto [end, code] = std::from_chars(port.data(), port.data() + port.size(), meeting.port);
  if (code != std::errc() || end != port.data() + port.size() || meeting.port == 0) {
    throw UsageError({}, fmt::format("MASTER_PORT cannot be '{}'", excerpt(port)),
                     "give a number from 1 to 65535");
  }
  return meeting;
}

}  // namespace shardwave
