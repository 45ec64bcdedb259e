#include "shardwave/trainer/distributed/agreement.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/launch/roster.h"

namespace shardwave {
namespace {

/// Paths may differ too.
constexpr std::array kKeysOfOneMachine{
    // Resources.
    "*[._]threads", "data.cache_limit", "data.prefetch_batches", "data.stall_seconds", "data.timeout_seconds",
    "train.micro_batch_size", "parallel.timeout_s",
    // What only rank 0 acts on.
    "train.init_*", "train.fork_from", "run.on_*", "run.command_timeout_s", "run.tensorboard", "profile.*"};

Json shared_keys(const TrainConfig& config) {
  Json shared = Json::object();
  for (const auto& item : config.resolved.items()) {
    const auto matches = [&](const char* pattern) { return ::fnmatch(pattern, item.key().c_str(), 0) == 0; };
    if (!config.paths.contains(item.key()) && std::ranges::none_of(kKeysOfOneMachine, matches))
      shared[item.key()] = item.value();
  }
  return shared;
}

std::string shown(const Json& value) {
  if (value.is_null()) return "unset";
  return excerpt(value.is_string() ? value.get<std::string>() : to_text(value));
}

/// Empty if there is none.
std::string first_difference(const Json& own, const Json& leaders, int rank) {
  for (const Json* side : {&leaders, &own}) {
    for (const auto& item : side->items()) {
      const Json here = own.value(item.key(), Json());
      const Json there = leaders.value(item.key(), Json());
      if (here != there) {
        return fmt::format("{} is {} on rank {}, but {} on rank 0", item.key(), shown(here), rank,
                           shown(there));
      }
    }
  }
  return "";
}

void compare(const Team& team, const Json& values, const char* remedy) {
  // Both sides pass through text, so that they are compared in the same form.
  const std::string text = to_text(values);
  const std::string difference =
      first_difference(Json::parse(text), Json::parse(team.broadcast(text)), team.ranks().rank);
  const std::vector<int> others = ranks_where(team, !difference.empty());
  if (others.empty()) return;
  const std::string first = team.broadcast(difference, others.front());
  team.wait_for_all();
  throw UsageError({}, fmt::format("rank 0 disagrees with {}: {}", name_ranks(others), first), remedy);
}

}  // namespace

std::vector<int> ranks_where(const Team& team, bool holds) {
  std::vector<double> flags(static_cast<std::size_t>(team.ranks().world_size));
  flags[static_cast<std::size_t>(team.ranks().rank)] = holds ? 1 : 0;
  team.sum(flags);
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank < flags.size(); ++rank) {
    if (flags[rank] > 0) ranks.push_back(static_cast<int>(rank));
  }
  return ranks;
}

void check_agreement(const Team& team, const TrainConfig& config, const Json& facts) {
  if (team.ranks().world_size == 1) return;
  compare(team, shared_keys(config), "start all ranks with the same config and the same shardwave");
  compare(
      team, facts,
      "give all machines the same files; if they have them, run `shardwave index` on each and start again");
}

std::string describe_data(const Loader& loader, bool with_checksums) {
  const Json state = with_checksums ? loader.state_dict() : loader.state_without_checksums();
  Json sources = state.at("sources");
  std::uint64_t rows = 0;
  for (const Json& source : sources) rows += source.at("rows").get<std::uint64_t>();
  for (const Json& source : state.value("partner_sources", Json())) sources.push_back(source);
  return fmt::format("{} rows with the hash {}", rows, to_hex(checksum(to_text(sources))));
}

}  // namespace shardwave
