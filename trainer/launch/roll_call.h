#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <thread>

#include "shardwave/trainer/launch/roster.h"

namespace shardwave {

/// Finds out who is at fault when a collective fails. Each rank has a thread that looks for an alarm on the
/// board, and answers it with how far its rank has come. Only that thread uses the board, which may hang.
class RollCall {
 public:
  RollCall(std::shared_ptr<Board> board, const Ranks& ranks, const Rendezvous& meeting, Roster roster);
  RollCall(const RollCall&) = delete;
  RollCall& operator=(const RollCall&) = delete;
  ~RollCall();

  void begin_step(std::int64_t step);
  void begin_collective();

  /// Raises the alarm, and within seconds throws the PeerError that names the rank and the step.
  [[noreturn]] void blame(const std::exception& failure);

 private:
  struct State;
  /// Shared with the thread, which is left behind if it hangs.
  std::shared_ptr<State> state_;
  std::thread thread_;
};

/// The first line of LibTorch's message, which goes on with a stack trace.
std::string gist_of(const std::exception& error);

}  // namespace shardwave
