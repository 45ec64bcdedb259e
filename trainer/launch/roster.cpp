#include "shardwave/trainer/launch/roster.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <sstream>
#include <thread>

#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/launchers/peer_error.h"
#include "shardwave/trainer/launch/network.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;

/// torchrun's count of restarts will not do, since it differs between nodes.
std::string new_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

/// Longer in a large job, whose ranks all ask the same server.
void pause(const Ranks& ranks) {
  std::this_thread::sleep_for(std::chrono::microseconds(10'000 + (std::int64_t{500} * ranks.world_size)));
}

struct SignedIn {
  std::string attempt;
  std::string lines;
};

/// Rank 0 opens a list, and closes it when it is full or the time is up.
SignedIn keep_list(Board& board, const Ranks& ranks, const std::string& own_line,
                   Clock::time_point deadline) {
  SignedIn list{.attempt = new_token(), .lines = own_line};
  board.set(list.attempt + "/open", own_line);
  board.set("attempt", list.attempt);
  while (std::ranges::count(list.lines, '\n') < ranks.world_size && Clock::now() < deadline) {
    pause(ranks);
    list.lines = board.find(list.attempt + "/open").value_or("");
  }
  board.set(list.attempt + "/closed", list.lines);
  return list;
}

/// The others sign each list that they see, until one is closed with their line in it.
SignedIn sign_list(Board& board, const Ranks& ranks, const std::string& own_line,
                   Clock::time_point deadline) {
  std::string signed_attempt;
  for (;; pause(ranks)) {
    const std::string attempt = board.find("attempt").value_or("");
    if (attempt != signed_attempt) board.append(attempt + "/open", own_line);
    signed_attempt = attempt;
    const std::optional<std::string> closed = board.find(attempt + "/closed");
    if (closed && closed->find(own_line) != std::string::npos) return {.attempt = attempt, .lines = *closed};
    if (Clock::now() < deadline) continue;
    const std::optional<std::string> open = closed ? std::nullopt : board.find(attempt + "/open");
    if (open) return {.attempt = attempt, .lines = *open};
    throw PeerError({}, fmt::format("rank {} gave up at the start: rank 0 has not joined", ranks.rank),
                    "look for its errors, or raise parallel.timeout_s if it is only slow");
  }
}

std::vector<std::string> nodes_of(const std::vector<Json>& entries, const Ranks& ranks) {
  std::vector<std::optional<std::string>> seen(static_cast<std::size_t>(ranks.world_size));
  for (const Json& entry : entries) {
    const auto rank = entry.at("rank").get<std::size_t>();
    const auto node = entry.at("node").get<std::string>();
    if (entry.at("world_size") != ranks.world_size) {
      throw UsageError({},
                       fmt::format("rank {} is one of {} ranks, but rank {} on {} is one of {}", ranks.rank,
                                   ranks.world_size, rank, node, entry.at("world_size").get<int>()),
                       "give all the same WORLD_SIZE, and each job its own MASTER_PORT");
    }
    std::optional<std::string>& place = seen.at(rank);
    if (place) {
      throw UsageError({}, fmt::format("there is a rank {} on {}, and another on {}", rank, *place, node),
                       "give each its own RANK, and each job its own MASTER_PORT");
    }
    place = node;
  }
  std::vector<std::string> nodes;
  std::vector<int> missing;
  for (const std::optional<std::string>& node : seen) {
    if (!node) missing.push_back(static_cast<int>(nodes.size()));
    nodes.push_back(node.value_or(""));
  }
  if (missing.empty()) return nodes;
  throw PeerError(
      {}, fmt::format("rank {} gave up at the start: {} did not join", ranks.rank, name_ranks(missing)),
      "look for errors there, or raise parallel.timeout_s if the start is only slow");
}

/// A machine's own name often stands for loopback, so the master's takes the address that others know it by.
std::string address_among(const std::vector<Json>& entries, const std::optional<Route>& own) {
  if (own) return own->from;
  for (const Json& entry : entries) {
    if (!entry.contains("master")) continue;
    if (const std::optional<Route> route = route_to(entry.at("master"))) return route->from;
  }
  return kLoopback;
}

}  // namespace

Roster gather_ranks(Board& board, const Ranks& ranks, const Rendezvous& meeting, Clock::time_point deadline) {
  const std::optional<Route> route = meeting.is_on_one_machine ? std::nullopt : route_to(meeting.host);
  Json own{{"rank", ranks.rank},
           {"world_size", ranks.world_size},
           {"node", name_of_this_node()},
           {"token", new_token()}};
  if (route) own["master"] = route->to;
  const SignedIn list =
      (ranks.rank == 0 ? keep_list : sign_list)(board, ranks, to_text(own) + "\n", deadline);
  const std::vector<Json> entries = entries_in(list.lines);
  try {
    return {
        .attempt = list.attempt, .nodes = nodes_of(entries, ranks), .address = address_among(entries, route)};
  } catch (const Error&) {
    // The others have yet to read the list, from a store that may end with this process.
    if (ranks.rank == 0) std::this_thread::sleep_for(std::chrono::seconds(2));
    throw;
  }
}

std::string name_ranks(const std::vector<int>& ranks) {
  constexpr std::ptrdiff_t kMostNamed = 8;
  if (ranks.size() == 1) return fmt::format("rank {}", ranks.front());
  if (std::ssize(ranks) <= kMostNamed)
    return fmt::format("ranks {} and {}", fmt::join(ranks.begin(), ranks.end() - 1, ", "), ranks.back());
  return fmt::format("ranks {} and {} more", fmt::join(ranks.begin(), ranks.begin() + kMostNamed, ", "),
                     std::ssize(ranks) - kMostNamed);
}

std::vector<Json> entries_in(const std::string& lines) {
  std::vector<Json> entries;
  std::istringstream text(lines);
  for (std::string line; std::getline(text, line);) entries.push_back(Json::parse(line));
  return entries;
}

}  // namespace shardwave
