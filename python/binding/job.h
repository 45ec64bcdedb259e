#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <vector>

#include "shardwave/dataio/core/progress.h"

namespace shardwave::python {

namespace nb = nanobind;

/// Connects the libraries' observer with Python, without ever taking the GIL. A Dataset keeps its observer,
/// so a channel may serve many jobs.
class Channel;
using ChannelPtr = std::shared_ptr<Channel>;

ChannelPtr new_channel();
Observer observer_of(const ChannelPtr& channel);

/// Long work on a thread of its own. The caller waits for it in short turns, between which Python handles
/// signals, so Ctrl-C works even while the work waits for a lock or a file.
class Job {
 public:
  /// Called on the caller's thread, with the GIL.
  using Result = std::function<nb::object()>;
  /// Runs a function on the caller's thread, with the GIL, and waits for it.
  using OnCaller = std::function<void(std::function<void(nb::handle helper)>)>;
  /// Holds no Python object, and may outlive the Job.
  using Work = std::function<Result(const OnCaller&)>;

  /// `channels` are those of all observers that the work may call.
  Job(std::vector<ChannelPtr> channels, Work work);

  static void bind(nb::module_& module);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace shardwave::python
