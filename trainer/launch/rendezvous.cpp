#include "shardwave/trainer/launch/rendezvous.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/trainer/launch/network.h"

namespace shardwave {
namespace {

/// Below the ports that Linux gives to outgoing connections, and below torchrun's.
constexpr unsigned kFirstPort = 20'000;
constexpr unsigned kPorts = 9'000;

std::uint16_t parse_port(const std::string& text) {
  const std::uint16_t port = parse_whole<std::uint16_t>(text).value_or(0);
  if (port == 0) {
    throw UsageError({}, fmt::format("MASTER_PORT cannot be '{}'", excerpt(text)),
                     "give a number from 1 to 65535");
  }
  return port;
}

[[noreturn]] void throw_no_meeting_place() {
  throw UsageError(
      {}, "this is one of several ranks, but MASTER_ADDR or MASTER_PORT is not set",
      launch_from_environment().launcher == Launcher::kMpi
          ? "write `env MASTER_ADDR=NODE MASTER_PORT=29500` before `shardwave`, with the node of rank 0"
          : "start the ranks with srun or torchrun, or unset WORLD_SIZE and RANK and use " + option("nproc"));
}

}  // namespace

std::string Rendezvous::server() const {
  if (file) return "the launcher";
  return fmt::format("{} at {}:{}", served_by_launcher ? "torchrun" : "rank 0", excerpt(host), port);
}

Rendezvous rendezvous_from_environment(const Ranks& ranks) {
  if (const std::optional<std::string> file = launcher_store_path())
    return {.file = file, .served_by_launcher = true, .is_on_one_machine = true};
  const MeetingPlace place = meeting_place_from_environment();
  Rendezvous meeting{.host = place.master_address,
                     .served_by_launcher = place.is_served_by_torchrun,
                     .is_on_one_machine = ranks.local_world_size >= ranks.world_size ||
                                          ranks_on_this_node(ranks.world_size) >= ranks.world_size};
  if (meeting.is_on_one_machine && !meeting.served_by_launcher) meeting.host = kLoopback;
  if (meeting.host.empty() && !place.nodes.empty()) meeting.host = first_node_of(place.nodes);
  if (meeting.host.empty() || (place.master_port.empty() && place.job.empty())) throw_no_meeting_place();
  if (place.master_port.empty()) {
    meeting.key_prefix += "/" + place.job;
    meeting.port = static_cast<std::uint16_t>(kFirstPort + (checksum(meeting.key_prefix) % kPorts));
  } else {
    meeting.port = parse_port(place.master_port);
  }
  return meeting;
}

}  // namespace shardwave
