#include "shardwave/trainer/metrics/user_command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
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

/// In a process group of its own, so that a timeout ends its children too and Ctrl-C does not.
int spawn_shell(pid_t& pid, const std::string& command, std::vector<std::string> variables,
                const File& output) {
  std::vector<std::string> arguments{"sh", "-c", command};
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, output.descriptor(), STDOUT_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  ::sigemptyset(&ignored_here);
  ::sigaddset(&ignored_here, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int code = ::posix_spawn(&pid, "/bin/sh", &files, &attributes, null_terminated(arguments).data(),
                                 null_terminated(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  return code;
}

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
  const int code = spawn_shell(pid, command, environment_for_user_programs(variables), output);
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
