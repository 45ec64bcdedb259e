#include "shardwave/trainer/metrics/user_command.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/sharder/launchers/process.h"

namespace shardwave {
namespace {

/// What went wrong, or nothing.
std::string outcome_of(pid_t pid, std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  int status = 0;
  while (::waitpid(pid, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      ::kill(-pid, SIGKILL);
      ::waitpid(pid, nullptr, 0);
      return fmt::format("was ended after run.command_timeout_s={}", timeout.count());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return status == 0 ? "" : describe_ending(status);
}

}  // namespace

std::string run_user_command(const TrainConfig& config, const std::string& event, const std::string& command,
                             std::map<std::string, std::string> facts, const Observer& observer) {
  if (command.empty()) return {};
  facts.insert({{"EVENT", event}, {"RUN_DIR", config.run.dir}});
  std::map<std::string, std::string> variables;
  for (const auto& [name, value] : facts) variables["SHARDWAVE_" + name] = value;
  const File output = memory_file();
  pid_t pid = 0;
  const int code = start_program(pid, {.arguments = {"/bin/sh", "-c", command},
                                       .variables = environment_for_user_programs(variables),
                                       .descriptors = {{output.descriptor(), STDOUT_FILENO}}});
  const std::string fault = code != 0 ? fmt::format("could not start ({})", std::strerror(code))
                                      : outcome_of(pid, config.commands.timeout);
  if (!fault.empty()) {
    observer.warn(fmt::format("the command of run.on_{} {}", event, fault));
    return {};
  }
  const std::uint64_t size = output.stamp().size;
  std::string text(std::min<std::uint64_t>(size, kMaxLineBytes), '\0');
  output.read(size - text.size(), std::as_writable_bytes(std::span(text)));
  return text;
}

int telling_failure(const TrainConfig& config, const Observer& observer, const std::function<int()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    run_user_command(config, "failure", config.commands.on_failure, {{"ERROR", error.what()}}, observer);
    throw;
  }
}

}  // namespace shardwave
