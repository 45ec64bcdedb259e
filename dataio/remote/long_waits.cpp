#include "shardwave/dataio/remote/long_waits.h"

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include "shardwave/dataio/core/per_process.h"

namespace shardwave {
namespace {

std::atomic<void (*)(std::string_view)> warn_of_wait = +[](std::string_view /*warning*/) {};

}  // namespace

void report_long_waits_to(void (*warn)(std::string_view)) { warn_of_wait = warn; }

void note_asked_wait(const std::string& server, double seconds, std::string_view remedy) {
  using Clock = std::chrono::steady_clock;
  constexpr double kShortestS = 3.5;
  struct Reported {
    std::mutex mutex;
    std::map<std::string, Clock::time_point> until;
  };
  if (seconds < kShortestS) return;
  auto& reported = of_this_process<Reported>();
  std::unique_lock lock(reported.mutex);
  const Clock::time_point now = Clock::now();
  if (now < reported.until[server]) return;
  reported.until[server] = now + std::chrono::floor<Clock::duration>(std::chrono::duration<double>(seconds));
  lock.unlock();
  warn_of_wait.load()(fmt::format("waiting {:.0f} s for the rate limit of {}{}{}", seconds, server,
                                  remedy.empty() ? "" : "; ", remedy));
}

}  // namespace shardwave
