#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace shardwave {

/// How far a long task has come. A `total` of 0 means that it is not known.
struct Progress {
  std::string_view task;
  std::string_view unit;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

/// The libraries print nothing; they tell an Observer. Its functions may be called from several threads.
struct Observer {
  std::function<void(const Progress&)> progress = [](const Progress&) {};
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

}  // namespace shardwave
