#include "shardwave/sharder/launchers/stop_signals.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

namespace shardwave {
namespace {

constexpr std::array kSignals{SIGTERM, SIGUSR1, SIGINT};

std::atomic<int> first_signal = 0;
std::atomic<bool> is_watching = false;

void note(int signal) {
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
}

void mask_all(int how) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : kSignals) ::sigaddset(&signals, signal);
  ::pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

void watch_stop_signals() {
  for (const int signal : kSignals) {
    struct sigaction action{};
    action.sa_handler = note;
    action.sa_flags = static_cast<int>(signal == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    ::sigaction(signal, &action, nullptr);
  }
  is_watching = true;
  mask_all(SIG_UNBLOCK);
}

void unwatch_stop_signals() {
  is_watching = false;
  for (const int signal : kSignals) static_cast<void>(std::signal(signal, SIG_DFL));
}

int stop_signal() { return first_signal; }

void hold_stop_signals() {
  if (is_watching) mask_all(SIG_BLOCK);
}

int exit_status_for(int signal) { return 128 + signal; }

bool is_stop_status(int exit_status) {
  return std::ranges::any_of(kSignals, [&](int signal) { return exit_status == exit_status_for(signal); });
}

}  // namespace shardwave
