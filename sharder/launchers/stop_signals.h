#pragma once

// SIGTERM, SIGUSR1 and SIGINT, as requests to save and stop.
namespace shardwave {

/// From now on they are only noted. A second SIGINT ends the process at once.
void watch_stop_signals();
/// From now on they end the process again.
void unwatch_stop_signals();

/// The first that has come, or 0.
int stop_signal();

/// Between fork and exec: if the parent watches them, they wait until the new program does too.
void hold_stop_signals();

/// As shells report a process that the signal has ended, so that no script takes the run for finished.
int exit_status_for(int signal);
bool is_stop_status(int exit_status);

}  // namespace shardwave
