#include "shardwave/trainer/launch/roll_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/sharder/launchers/peer_error.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kAlarmInterval(500);
constexpr std::chrono::milliseconds kCountInterval(100);
/// How long the ranks have for answering, and then for reading the answers.
constexpr std::chrono::seconds kAnswerPatience(3);
/// After so long without a reply, the board's server counts as frozen.
constexpr std::chrono::seconds kBoardPatience(5);

constexpr const char* kSilence = "dead, frozen or cut off";

/// The ranks that gave no answer, else those that have begun the fewest collectives. Empty if all are level.
std::string verdict_on(const std::vector<Json>& answers, const std::vector<std::string>& nodes) {
  std::map<int, std::int64_t> steps;
  std::map<std::int64_t, std::vector<int>> by_progress;
  for (const Json& answer : answers) {
    const auto rank = answer.at("rank").get<int>();
    steps[rank] = answer.at("step").get<std::int64_t>();
    by_progress[answer.at("collectives").get<std::int64_t>()].push_back(rank);
  }
  const auto name = [&](const std::vector<int>& ranks) {
    const std::string& node = nodes.at(static_cast<std::size_t>(ranks.front()));
    return ranks.size() == 1 ? fmt::format("{} on {} is", name_ranks(ranks), node)
                             : fmt::format("{}, the first on {}, are", name_ranks(ranks), node);
  };
  std::vector<int> silent;
  for (int rank = 0; rank < std::ssize(nodes); ++rank) {
    if (!steps.contains(rank)) silent.push_back(rank);
  }
  if (!silent.empty()) return fmt::format("{} {}", name(silent), kSilence);
  if (by_progress.size() < 2) return "";
  std::vector<int>& last = by_progress.begin()->second;
  std::ranges::sort(last);
  return fmt::format("{} alive but stalled{}", name(last), in_step(steps.at(last.front())));
}

}  // namespace

struct RollCall::State {
  std::shared_ptr<Board> board;
  Ranks ranks;
  Rendezvous meeting;
  Roster roster;

  std::atomic<std::int64_t> step = 0;
  std::atomic<std::int64_t> collectives = 0;
  std::atomic<Clock::time_point> last_reply = Clock::now();

  std::mutex mutex;
  std::condition_variable changed;
  bool has_failed = false;
  bool is_closing = false;
  bool has_ended = false;
  /// Nothing if the board was lost first.
  std::optional<std::string> verdict;

  std::string key(const char* name) const { return fmt::format("{}/{}", roster.attempt, name); }

  std::int64_t add(const char* counter, std::int64_t amount) {
    const std::int64_t sum = board->add(key(counter), amount);
    last_reply = Clock::now();
    return sum;
  }

  void await_count(const char* counter, std::int64_t count) {
    const Clock::time_point deadline = Clock::now() + kAnswerPatience;
    while (add(counter, 0) < count && Clock::now() < deadline) std::this_thread::sleep_for(kCountInterval);
  }

  /// False if the job ends without one.
  bool await_alarm() {
    do {
      std::unique_lock lock(mutex);
      changed.wait_for(lock, kAlarmInterval, [this] { return has_failed || is_closing; });
      if (is_closing) return false;
      const bool raises = has_failed;
      lock.unlock();
      if (raises) board->set(key("alarm"), "raised");
      last_reply = Clock::now();
    } while (!board->find(key("alarm")));
    return true;
  }

  std::string answer() {
    const Json own{{"rank", ranks.rank}, {"step", step.load()}, {"collectives", collectives.load()}};
    board->append(key("answers"), to_text(own) + "\n");
    add("answered", 1);
    await_count("answered", ranks.world_size);
    const std::vector<Json> answers = entries_in(board->find(key("answers")).value_or(""));
    const std::string found = verdict_on(answers, roster.nodes);
    add("informed", 1);
    // If the board went away sooner, the others would blame its server.
    if (ranks.rank == 0) await_count("informed", std::ssize(answers));
    return found;
  }

  void watch() {
    std::optional<std::string> found;
    try {
      if (await_alarm()) found = answer();
    } catch (const std::exception&) {
      // That is no fault in itself: the board also goes away when a job ends well.
      found.reset();
    }
    const std::scoped_lock lock(mutex);
    verdict = std::move(found);
    has_ended = true;
    changed.notify_all();
  }
};

RollCall::RollCall(std::shared_ptr<Board> board, const Ranks& ranks, const Rendezvous& meeting, Roster roster)
    : state_(new State{
          .board = std::move(board), .ranks = ranks, .meeting = meeting, .roster = std::move(roster)}),
      thread_([state = state_] { state->watch(); }) {}

RollCall::~RollCall() {
  std::unique_lock lock(state_->mutex);
  state_->is_closing = true;
  state_->changed.notify_all();
  if (state_->changed.wait_for(lock, kAlarmInterval, [this] { return state_->has_ended; })) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void RollCall::begin_step(std::int64_t step) { state_->step = step; }

void RollCall::begin_collective() { ++state_->collectives; }

void RollCall::blame(const std::exception& failure) {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  state.has_failed = true;
  state.changed.notify_all();
  while (!state.changed.wait_for(lock, kAlarmInterval, [&] { return state.has_ended; })) {
    if (Clock::now() - state.last_reply.load() > kBoardPatience) break;
  }
  const std::string who = fmt::format("rank {} gave up{}", state.ranks.rank, in_step(state.step));
  const bool can_lose_board =
      !state.meeting.file && (state.meeting.served_by_launcher || state.ranks.rank != 0);
  const std::string verdict =
      state.verdict.value_or(can_lose_board ? fmt::format("{} is {}", state.meeting.server(), kSilence) : "");
  if (verdict.empty()) {
    throw PeerError({}, fmt::format("{}: it cannot reach the other ranks ({})", who, gist_of(failure)),
                    "check the network, or raise parallel.timeout_s if a step is only slow");
  }
  throw PeerError({}, fmt::format("{}: {}", who, verdict),
                  "look for errors there, or raise parallel.timeout_s if it is only slow");
}

std::string gist_of(const std::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace shardwave
