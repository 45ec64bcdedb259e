#include "shardwave/dataio/remote/fork_guard.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace shardwave {
namespace {

using namespace std::chrono_literals;

// Not a shared_mutex, which would starve the fork, and could not be unlocked in the child.
std::atomic<int> guards = 0;
std::atomic<int> forks = 0;

void in_child() {
  guards = 0;
  forks = 0;
}

}  // namespace

ForkGuard::ForkGuard() {
  [[maybe_unused]] static const int registered = ::pthread_atfork(hold_all_off, [] { --forks; }, in_child);
  for (++guards; forks > 0; ++guards) {
    --guards;
    std::this_thread::sleep_for(1ms);
  }
}

ForkGuard::~ForkGuard() { --guards; }

void ForkGuard::hold_all_off() {
  ++forks;
  for (int waits = 0; guards > 0 && waits < 5000; ++waits) std::this_thread::sleep_for(1ms);
}

}  // namespace shardwave
