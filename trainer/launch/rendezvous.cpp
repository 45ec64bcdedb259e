#include "shardwave/trainer/launch/rendezvous.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/launch/launcher.h"
#include "shardwave/trainer/launch/network.h"

namespace shardwave {
namespace {

/// Below the ports that Linux gives to outgoing connections, and below torchrun's.
constexpr unsigned kFirstPort = 20'000;
constexpr unsigned kPorts = 9'000;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::uint16_t parse_port(const std::string& text) {
  std::uint16_t port = 0;
  const auto [end, code] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (code != std::errc() || end != text.data() + text.size() || port == 0) {
    throw UsageError({}, fmt::format("MASTER_PORT cannot be '{}'", excerpt(text)),
                     "give a number from 1 to 65535");
  }
  return port;
}

}  // namespace

std::string Rendezvous::server() const {
  if (file) return "the launcher";
  return fmt::format("{} at {}:{}", served_by_launcher ? "torchrun" : "rank 0", excerpt(host), port);
}

Rendezvous rendezvous_from_environment(const Ranks& ranks) {
  if (const std::optional<std::string> file = launcher_store_path())
    return {.file = file, .served_by_launcher = true, .is_on_one_machine = true};
  Rendezvous meeting{.host = variable("MASTER_ADDR"),
                     .served_by_launcher = variable("TORCHELASTIC_USE_AGENT_STORE") == "True",
                     .is_on_one_machine = ranks.local_world_size >= ranks.world_size ||
                                          ranks_on_this_node(ranks.world_size) >= ranks.world_size};
  const std::string port = variable("MASTER_PORT");
  const std::string nodes = variable("SLURM_STEP_NODELIST");
  if (nodes.empty() && (meeting.host.empty() || port.empty())) {
    throw UsageError({}, "this is one of several ranks, but MASTER_ADDR or MASTER_PORT is not set",
                     "start the ranks with srun or torchrun, or unset WORLD_SIZE and RANK and use --nproc");
  }
  if (meeting.is_on_one_machine && !meeting.served_by_launcher) meeting.host = kLoopback;
  if (meeting.host.empty()) meeting.host = first_node_of(nodes);
  if (port.empty()) {
    meeting.key_prefix += fmt::format("/{}.{}.{}", variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"),
                                      variable("SLURM_RESTART_COUNT"));
    meeting.port = static_cast<std::uint16_t>(kFirstPort + (checksum(meeting.key_prefix) % kPorts));
  } else {
    meeting.port = parse_port(port);
  }
  return meeting;
}

std::string first_node_of(std::string_view list) {
  const auto refuse = [list] {
    return UsageError({}, fmt::format("SLURM_STEP_NODELIST cannot be '{}'", excerpt(list)),
                      "set MASTER_ADDR to the node of the first task");
  };
  std::string name;
  // A name may have several ranges, as in rack[1-2]node[01-16].
  for (std::size_t at = 0; at < list.size() && list[at] != ','; ++at) {
    if (list[at] == ']') throw refuse();
    if (list[at] != '[') {
      name += list[at];
      continue;
    }
    const std::size_t first = at + 1;
    const std::size_t end = list.find_first_of("-,]", first);
    at = list.find(']', first);
    if (at == std::string_view::npos || end == first) throw refuse();
    name += list.substr(first, end - first);
  }
  if (name.empty()) throw refuse();
  return name;
}

std::string name_of_this_node() {
  std::string name = variable("SLURMD_NODENAME");
  std::array<char, 256> own{};
  if (name.empty() && ::gethostname(own.data(), own.size() - 1) == 0) name = own.data();
  return excerpt(name);
}

}  // namespace shardwave
