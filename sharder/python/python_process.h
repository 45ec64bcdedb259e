#pragma once

#include <sys/types.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {

struct PythonCall {
  /// "module.function" in python/shardwave_worker.
  std::string function;
  /// Its keywords, and its positional arguments.
  Json values = Json::object();
  std::vector<Array> arrays;
  /// What errors are about, such as the name of a model.
  std::string subject;
  /// After so long the process is ended.
  std::optional<std::chrono::seconds> patience;
};

struct PythonAnswer {
  Json values;
  std::vector<Array> arrays;
};

/// A Python that answers calls, one at a time, and ends with this object or this process. It is the one that
/// SHARDWAVE_PYTHON names, else the python3 beside this program, else that on the PATH. Thread-safe.
class PythonProcess {
 public:
  PythonProcess() = default;
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess();

  /// The first call starts it. Throws UsageError for what Python refuses or lacks, and IoError for an
  /// exception there and for its death, after which all calls fail.
  PythonAnswer call(const PythonCall& call);

 private:
  void start(const PythonCall& call);
  void send(std::span<const std::byte> bytes, const PythonCall& call);
  void receive(std::span<std::byte> out, const PythonCall& call);
  void await(short event, const PythonCall& call);
  /// Returns its wait status.
  int end();
  [[noreturn]] void throw_death(const PythonCall& call);

  std::mutex mutex_;
  std::string program_;
  int socket_ = -1;
  pid_t pid_ = 0;
  std::string ending_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace shardwave
