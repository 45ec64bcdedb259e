// What a loader with a node cache reads from a slow source. Usage: cache_bench NEW_FOLDER [GIGABYTES]
// It needs three times that much space, and takes about 30 s for each gigabyte.

#include <fmt/core.h>

#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "support/watched_storage.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kRateHz = 44'100;
constexpr double kSecondBytes = 4 * kRateHz;
constexpr double kSourceBytesPerSecond = 50e6;

/// One link that all readers queue for.
class Throttle {
 public:
  void operator()(std::uint64_t bytes) {
    std::unique_lock lock(mutex_);
    free_at_ = std::max(free_at_, Clock::now()) + std::chrono::duration_cast<Clock::duration>(Seconds(
                                                      static_cast<double>(bytes) / kSourceBytesPerSecond));
    const Clock::time_point done = free_at_;
    lock.unlock();
    std::this_thread::sleep_until(done);
  }

 private:
  std::mutex mutex_;
  Clock::time_point free_at_;
};

/// Prepared stereo noise.
Dataset make_dataset(const fs::path& folder, double row_seconds, double bytes) {
  const auto frames = static_cast<std::int64_t>(row_seconds * kRateHz);
  std::vector<float> samples(static_cast<std::size_t>(2 * frames));
  for (std::size_t i = 0; i < samples.size(); ++i)
    samples[i] = static_cast<float>(RandomKey(i).uniform() - 0.5);
  make_folders(folder / "links");
  write_marked_wav(folder / "noise.wav", {samples.data(), 2, frames}, kRateHz, PcmEncoding::kPcm16);
  for (int row = 0; row * row_seconds * kSecondBytes < bytes; ++row)
    fs::create_hard_link(folder / "noise.wav", folder / fmt::format("links/{}.wav", row));
  prepare(folder / "links", folder / "packed", {});
  return Dataset(folder / "packed");
}

double run_epochs(Loader& loader, int epochs) {
  double crops = 0;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    while (const std::optional<Batch> batch = loader.next()) crops += static_cast<double>(batch->size);
  }
  return crops;
}

void measure_start(const Dataset& songs, const fs::path& cache) {
  Throttle throttle;
  test::WatchedStorage source;
  source.before_read = std::ref(throttle);
  const Clock::time_point start = Clock::now();
  Loader loader(songs, {.batch_size = 16, .seconds = 1, .cache_dir = cache, .storage = &source});
  loader.next();
  const double first_s = Seconds(Clock::now() - start).count();
  const double staging_s = static_cast<double>(songs.audio().stored_bytes()) / kSourceBytesPerSecond;
  fmt::print("first batch at 50 MB/s: {:.3f} s, {:.4f} of the {:.0f} s that staging takes at least\n",
             first_s, first_s / staging_s, staging_s);
  for (std::uint64_t before = 0; std::exchange(before, source.bytes) != source.bytes;)
    std::this_thread::sleep_for(std::chrono::seconds(1));
  const double idle_s = Seconds(Clock::now() - start).count();
  const std::uint64_t while_idle = source.bytes.exchange(0);
  run_epochs(loader, 100);
  fmt::print("bytes from the source: {} in {:.0f} s with no batch taken, {} in the 100 epochs after\n",
             while_idle, idle_s, source.bytes.load());
}

void measure_small_cache(const Dataset& songs, const fs::path& cache) {
  const test::WatchedStorage source;
  Loader loader(songs, {.batch_size = 16,
                        .crops_per_row = 8,
                        .seconds = 1,
                        .cache_dir = cache,
                        .cache_limit = songs.audio().stored_bytes() / 4,
                        .storage = &source});
  const double used = run_epochs(loader, 20) * kSecondBytes;
  fmt::print("8 crops a song, cache of a quarter, 20 epochs: fetched {:.2f} times the bytes used\n",
             static_cast<double>(source.bytes) / used);
}

void measure_nodes(const Dataset& clips, const fs::path& cache) {
  for (int node = 0; node < 4; ++node) {
    const test::WatchedStorage source;
    Loader loader(clips,
                  {.batch_size = 16, .cache_dir = cache, .storage = &source, .rank = node, .world_size = 4});
    run_epochs(loader, 3);
    fmt::print("node {} of 4, 3 epochs of 5 s clips: fetched {:.4f} times its quarter\n", node,
               4 * static_cast<double>(source.bytes) / static_cast<double>(clips.audio().stored_bytes()));
    remove_tree(cache);
  }
}

void run(const fs::path& scratch, double bytes) {
  if (!fs::create_directory(scratch)) throw UsageError({.file = scratch}, "exists", "name a new folder");
  const Dataset songs = make_dataset(scratch / "songs", 240, bytes);
  measure_start(songs, scratch / "whole");
  measure_small_cache(songs, scratch / "quarter");
  for (const char* name : {"songs", "whole", "quarter"}) remove_tree(scratch / name);
  measure_nodes(make_dataset(scratch / "clips", 5, bytes), scratch / "node");
  remove_tree(scratch);
}

}  // namespace
}  // namespace shardwave

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::invalid_argument("usage: cache_bench NEW_FOLDER [GIGABYTES]");
    shardwave::run(argv[1], 1e9 * (argc > 2 ? std::stod(argv[2]) : 5));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
