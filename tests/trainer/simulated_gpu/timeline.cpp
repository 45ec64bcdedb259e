#include "timeline.h"

#include <unistd.h>

#include <algorithm>

namespace shardwave::simulated {
namespace {

void advance(Moment& moment, const Moment& other) {
  for (std::size_t i = 0; i < kStreams; ++i) moment[i] = std::max(moment[i], other[i]);
}

}  // namespace

Moment& Timeline::clock_of(std::size_t stream) {
  advance(streams_.at(stream), host_);
  return streams_[stream];
}

bool Timeline::access(std::size_t stream, History& history, const Access& access) {
  const std::scoped_lock lock(mutex_);
  Moment& clock = clock_of(stream);
  history.accesses[stream][access] = ++clock[stream];
  for (std::size_t other = 0; other < kStreams; ++other) {
    if (other == stream) continue;
    for (const auto& [earlier, operation] : history.accesses[other]) {
      const bool overlaps = earlier.first_byte < access.end_byte && access.first_byte < earlier.end_byte;
      if (overlaps && (earlier.writes || access.writes) && operation > clock[other]) return false;
    }
  }
  return true;
}

bool Timeline::may_free(const History& history) {
  const std::scoped_lock lock(mutex_);
  const Moment& clock = clock_of(history.allocating_stream);
  for (std::size_t other = 0; other < kStreams; ++other) {
    if (history.is_recorded[other] || other == history.allocating_stream) continue;
    for (const auto& [access, operation] : history.accesses[other]) {
      if (operation > clock[other]) return false;
    }
  }
  return true;
}

Moment Timeline::now(std::size_t stream) {
  const std::scoped_lock lock(mutex_);
  return clock_of(stream);
}

Moment Timeline::after_all() {
  Moment moment{};
  for (std::size_t stream = 0; stream < kStreams; ++stream) advance(moment, now(stream));
  return moment;
}

void Timeline::make_wait(std::size_t stream, const Moment& moment) {
  const std::scoped_lock lock(mutex_);
  advance(clock_of(stream), moment);
}

void Timeline::upon_completion(std::size_t stream, std::function<void()> finish) {
  const std::scoped_lock lock(mutex_);
  pending_.push_back({.stream = stream, .operation = clock_of(stream)[stream], .finish = std::move(finish)});
}

void Timeline::note_upload(std::size_t stream) {
  const std::scoped_lock lock(mutex_);
  last_upload_ = {.stream = stream, .operation = clock_of(stream)[stream]};
}

bool Timeline::wait_on_host(const Moment& moment) {
  while (hangs()) ::pause();
  std::vector<Pending> done;
  std::unique_lock lock(mutex_);
  const bool drains = host_[0] < moment[0] && moment[last_upload_.stream] >= last_upload_.operation;
  advance(host_, moment);
  std::erase_if(pending_, [&](const Pending& one) {
    if (one.operation > host_[one.stream]) return false;
    done.push_back(one);
    return true;
  });
  lock.unlock();
  for (const Pending& one : done) one.finish();
  return drains;
}

void Timeline::hang() {
  const std::scoped_lock lock(mutex_);
  hangs_ = true;
}

bool Timeline::hangs() {
  const std::scoped_lock lock(mutex_);
  return hangs_;
}

Timeline& timeline() {
  static auto* const only = new Timeline;  // Tensors may outlive any static.
  return *only;
}

}  // namespace shardwave::simulated
