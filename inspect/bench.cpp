#include "shardwave/inspect/bench.h"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <ctime>

#include "shardwave/dataio/audio/polyphase_kernel.h"
#include "shardwave/loaders/loader.h"

namespace shardwave {
namespace {

class Stopwatch {
 public:
  double wall_s() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_).count();
  }
  double cpu_s() const { return static_cast<double>(std::clock() - cpu_) / CLOCKS_PER_SEC; }

 private:
  std::chrono::steady_clock::time_point wall_ = std::chrono::steady_clock::now();
  std::clock_t cpu_ = std::clock();
};

}  // namespace

BenchResult bench(const Dataset& dataset, const LoaderOptions& options, double duration_s) {
  if (!(duration_s > 0 && duration_s < 1e9)) {
    throw UsageError({}, fmt::format("a benchmark cannot last {} seconds", duration_s),
                     "choose a positive --duration");
  }
  const Stopwatch start_up;
  Loader loader(dataset, options);
  const std::int64_t crop_frames = loader.next_endless()["audio"].shape().back();
  BenchResult result{.first_batch_s = start_up.wall_s(),
                     .crop_s = static_cast<double>(crop_frames) / loader.sample_rate(),
                     .sample_rate_hz = loader.sample_rate(),
                     .channels = loader.channels(),
                     .simd = std::string(simd_level())};
  // Batches that were made ahead must not count.
  const Stopwatch warm_up;
  while (loader.step() <= options.prefetch_batches || warm_up.wall_s() < duration_s / 10)
    loader.next_endless();

  const Stopwatch run;
  const auto whole_seconds = static_cast<std::uint64_t>(std::ceil(duration_s));
  while (result.wall_s < duration_s) {
    result.crops += loader.next_endless().size;
    result.wall_s = run.wall_s();
    options.observer.progress({"measuring", "s", static_cast<std::uint64_t>(result.wall_s), whole_seconds});
  }
  result.cpu_s = run.cpu_s();
  return result;
}

}  // namespace shardwave
