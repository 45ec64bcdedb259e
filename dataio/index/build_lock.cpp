#include "shardwave/dataio/index/build_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <stop_token>
#include <system_error>
#include <utility>

#include "shardwave/dataio/io/stand_in_locks.h"

namespace shardwave {
namespace {

std::chrono::milliseconds beat_of(const BuildLock::Options& options) {
  return std::min<std::chrono::milliseconds>(options.patience / 20, std::chrono::seconds(5));
}

void wait_while_builder_gets_on(const File& file, const BuildLock::Options& options) {
  if (file.lock(beat_of(options))) return;
  options.on_waiting();
  FileStamp seen = file.stamp();
  auto seen_at = std::chrono::steady_clock::now();
  while (!file.lock(beat_of(options))) {
    const auto now = std::chrono::steady_clock::now();
    if (const FileStamp stamp = file.stamp(); std::exchange(seen, stamp) != stamp) seen_at = now;
    if (now - seen_at < options.patience) continue;
    options.on_standstill();
    return;
  }
}

/// Touches the file after each `beat` in which the thread with that clock has run.
void signal_progress(const std::stop_token& stop, const File& file, clockid_t builder,
                     std::chrono::milliseconds beat) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  timespec seen{};
  while (!pause.wait_for(lock, stop, beat, [&] { return stop.stop_requested(); })) {
    timespec used{};
    ::clock_gettime(builder, &used);
    if (used.tv_sec != seen.tv_sec || used.tv_nsec != seen.tv_nsec) ::futimens(file.descriptor(), nullptr);
    seen = used;
  }
}

}  // namespace

BuildLock::BuildLock(const std::filesystem::path& path, const Options& options)
    : file_(path, O_RDWR | O_CREAT) {
  try {
    wait_while_builder_gets_on(file_, options);
    clockid_t builder{};
    ::pthread_getcpuclockid(::pthread_self(), &builder);
    signalling_ = std::jthread(signal_progress, std::cref(file_), builder, beat_of(options));
  } catch (const NoLocks&) {
    return;
  } catch (const std::system_error&) {
    return;  // Without that thread, others may build the index too.
  }
}

// Closing the file would leave it locked by a child that was forked meanwhile.
BuildLock::~BuildLock() { file_.unlock(); }

}  // namespace shardwave
