#include "shardwave/dataio/core/waiting_work.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <exception>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include "shardwave/dataio/core/threads.h"

namespace shardwave {
namespace {

std::chrono::nanoseconds own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// What a thread has done since some moment.
struct Stint {
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::chrono::nanoseconds cpu_time = own_cpu_time();
  long sleeps = own_sleeps();

  std::chrono::nanoseconds age() const { return std::chrono::steady_clock::now() - start; }
  /// A thread that only waited for a busy core has not slept.
  bool was_mostly_asleep() const { return own_sleeps() > sleeps && 4 * (own_cpu_time() - cpu_time) < age(); }
};

class Crew {
 public:
  Crew(std::uint64_t count, const std::function<void(std::uint64_t)>& work) : count_(count), work_(work) {}

  void run() {
    serve();
    std::unique_lock lock(mutex_);
    const std::list<std::jthread> others = std::move(others_);
    lock.unlock();
  }

  void throw_fault() const {
    if (fault_) std::rethrow_exception(fault_);
  }

 private:
  void serve() {
    // Shorter work is not worth a thread.
    constexpr std::chrono::microseconds kStint(500);
    Stint stint;
    for (std::uint64_t i = next_++; i < count_; i = next_++) {
      call(i);
      if (stint.age() < kStint) continue;
      hire(stint.was_mostly_asleep() ? most_reads_under_way() / 2 : 0);
      stint = {};
    }
  }

  void call(std::uint64_t i) {
    try {
      work_(i);
    } catch (...) {
      next_ = count_;
      const std::scoped_lock lock(mutex_);
      if (fault_ && failed_ < i) return;
      fault_ = std::current_exception();
      failed_ = i;
    }
  }

  void hire(int most) {
    static const int cpus = available_cpus();
    constexpr int kAtOnce = 4;
    const std::scoped_lock lock(mutex_);
    try {
      for (int i = 0; i < kAtOnce && next_ < count_ && std::ssize(others_) + 1 < std::max(most, cpus); ++i)
        others_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      return;  // Those that there are do the work.
    }
  }

  std::uint64_t count_;
  const std::function<void(std::uint64_t)>& work_;
  std::atomic<std::uint64_t> next_ = 0;
  std::mutex mutex_;
  std::list<std::jthread> others_;
  std::exception_ptr fault_;
  std::uint64_t failed_ = 0;
};

}  // namespace

long own_sleeps() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

int most_reads_under_way() {
  rlimit files{};
  rlimit addresses{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_AS, &addresses);
  return static_cast<int>(
      std::clamp<rlim_t>(std::min(files.rlim_cur / 16, addresses.rlim_cur >> 28U), 4, 256));
}

void for_each_waiting(std::uint64_t count, const std::function<void(std::uint64_t)>& work) {
  Crew crew(count, work);
  crew.run();
  crew.throw_fault();
}

}  // namespace shardwave
