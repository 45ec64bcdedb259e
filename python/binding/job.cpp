#include "job.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>
#include <tbb/info.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "gil.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/dataio/remote/long_waits.h"

namespace shardwave::python {
namespace {

struct Cancelled : std::exception {};

/// The warnings of all channels, until Python logs them.
class Warnings {
 public:
  /// Never destroyed, since work that was given up may warn while the process exits.
  static Warnings& all() {
    static auto* const instance = new Warnings;
    return *instance;
  }

  void add(std::string_view warning) {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(printable(warning));
  }

  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(waiting_, {});
  }

  static void survive_forks() {
    all();
    ::pthread_atfork([] { all().mutex_.lock(); }, [] { all().mutex_.unlock(); },
                     [] {
                       all().waiting_.clear();
                       all().mutex_.unlock();
                     });
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> waiting_;
};

}  // namespace

class Channel {
 public:
  using Report = std::tuple<std::string, std::uint64_t, std::uint64_t, std::string>;

  void note(const Progress& progress) {
    if (cancelled_jobs > 0) throw Cancelled();
    const std::scoped_lock lock(mutex_);
    latest_.emplace(progress.task, progress.done, progress.total, progress.unit);
  }

  std::optional<Report> take_latest() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(latest_, std::nullopt);
  }

  /// That are still running.
  std::atomic<int> cancelled_jobs = 0;

 private:
  std::mutex mutex_;
  std::optional<Report> latest_;
};

ChannelPtr new_channel() { return std::make_shared<Channel>(); }

Observer observer_of(const ChannelPtr& channel) {
  return {.progress = [channel](const Progress& progress) { channel->note(progress); },
          .warn = [](std::string_view warning) { Warnings::all().add(warning); }};
}

struct Job::State {
  void run(Work work) {
    Result made;
    std::exception_ptr thrown;
    while (!made && !thrown) {
      try {
        require_tbb_workers(tbb::info::default_concurrency() - 1);
        made = work([this](auto call) { ask_caller(std::move(call)); });
      } catch (const Cancelled&) {
        if (is_cancelled) {
          thrown = std::current_exception();
        } else {  // It was meant for another job on the same dataset.
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
      } catch (...) {
        thrown = std::current_exception();
      }
    }
    work = nullptr;
    --threads_at_work;
    const std::scoped_lock lock(mutex);
    result = std::move(made);
    fault = thrown;
    is_finished = true;
    if (is_cancelled) count_cancelled(-1);
    changed.notify_all();
  }

  void ask_caller(std::function<void(nb::handle)> call) {
    std::unique_lock lock(mutex);
    request = std::move(call);
    is_served = false;
    changed.notify_all();
    changed.wait(lock, [&] { return is_served || is_cancelled; });
    request = nullptr;
    if (is_cancelled) throw Cancelled();
  }

  bool wait(double seconds, nb::handle helper) {
    std::function<void(nb::handle)> call;
    const bool has_ended = without_gil([&] {
      std::unique_lock lock(mutex);
      changed.wait_for(lock, std::chrono::duration<double>(seconds),
                       [&] { return is_finished || (request && !is_cancelled); });
      if (!is_cancelled) call = std::exchange(request, nullptr);
      return is_finished;
    });
    if (!call) return has_ended;
    call(helper);
    const std::scoped_lock lock(mutex);
    is_served = true;
    changed.notify_all();
    return false;
  }

  void cancel() {
    const std::scoped_lock lock(mutex);
    if (is_finished || is_cancelled.exchange(true)) return;
    count_cancelled(1);
    changed.notify_all();
  }

  void count_cancelled(int jobs) const {
    for (const ChannelPtr& channel : channels) channel->cancelled_jobs += jobs;
  }

  std::optional<Channel::Report> take_progress() const {
    for (const ChannelPtr& channel : channels) {
      if (auto report = channel->take_latest()) return report;
    }
    return std::nullopt;
  }

  nb::object take_result() {
    if (fault) std::rethrow_exception(fault);
    return std::exchange(result, nullptr)();
  }

  std::vector<ChannelPtr> channels;
  std::mutex mutex;
  std::condition_variable changed;
  std::function<void(nb::handle)> request;
  bool is_served = false;
  std::atomic<bool> is_cancelled = false;
  bool is_finished = false;
  Result result;
  std::exception_ptr fault;
};

Job::Job(std::vector<ChannelPtr> channels, Work work) : state_(std::make_shared<State>()) {
  state_->channels = std::move(channels);
  try {
    std::thread(&State::run, state_, std::move(work)).detach();
  } catch (const std::system_error& error) {
    throw_no_thread(error);
  }
  ++threads_at_work;
}

void Job::bind(nb::module_& module) {
  Warnings::survive_forks();
  report_long_waits_to([](std::string_view warning) { Warnings::all().add(warning); });
  module.def("take_warnings", [] { return Warnings::all().take(); });
  nb::class_<Job>(module, "Job")
      .def(
          "wait",
          [](Job& job, double seconds, nb::handle helper) { return job.state_->wait(seconds, helper); },
          nb::arg("seconds"), nb::arg("helper").none())
      .def("cancel", [](Job& job) { job.state_->cancel(); })
      .def("take_progress", [](Job& job) { return job.state_->take_progress(); })
      .def("take_result", [](Job& job) { return job.state_->take_result(); });
}

}  // namespace shardwave::python
