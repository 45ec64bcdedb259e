#include "shardwave/sharder/launchers/launcher.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <list>
#include <thread>
#include <utility>

#include "shardwave/dataio/io/file.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/launchers/peer_error.h"
#include "shardwave/sharder/launchers/process.h"
#include "shardwave/sharder/launchers/stop_signals.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kStoreVariable = "SHARDWAVE_LAUNCH_STORE";
constexpr const char* kReportVariable = "SHARDWAVE_LAUNCH_REPORT";
/// How long a fault that may be an echo waits for its cause to show.
constexpr std::chrono::seconds kEchoPatience(3);
/// How long rank 0 has to save the run, once another rank has failed in a step.
constexpr std::chrono::seconds kSavingPatience(60);

/// A rank's report is its step. If it fails, one of these letters follows, and then the message.
enum class Fault : char { kUsage = 'u', kData = 'd', kIo = 'i', kPeer = 'p', kBug = 'b' };

constexpr std::size_t kStepBytes = sizeof(std::int64_t);

Fault fault_of(const std::exception& error) {
  if (dynamic_cast<const UsageError*>(&error) != nullptr) return Fault::kUsage;
  if (dynamic_cast<const DataError*>(&error) != nullptr) return Fault::kData;
  if (dynamic_cast<const PeerError*>(&error) != nullptr) return Fault::kPeer;
  return dynamic_cast<const IoError*>(&error) != nullptr ? Fault::kIo : Fault::kBug;
}

struct Failure {
  Fault fault;
  std::string message;
  bool is_in_step = false;

  [[noreturn]] void raise() const {
    if (fault == Fault::kUsage) throw UsageError({}, message, "");
    if (fault == Fault::kData) throw DataError({}, message, "");
    if (fault == Fault::kBug) throw std::runtime_error(message);
    throw IoError({}, message, "");
  }
};

/// What the ranks that have ended say, and so how long the others have.
struct Failures {
  std::optional<Failure> cause;
  std::optional<Failure> echo;
  Clock::time_point deadline = Clock::time_point::max();

  void add(const Failure& failure) {
    if (cause || (echo && failure.fault == Fault::kPeer)) return;
    if (failure.fault != Fault::kPeer && !failure.is_in_step) failure.raise();
    (failure.fault == Fault::kPeer ? echo : cause) = failure;
    deadline = Clock::now() + (cause ? kSavingPatience : kEchoPatience);
  }
};

class RankProcess {
 public:
  RankProcess(int rank, int count, std::vector<std::string> arguments, const File& store)
      : rank_(rank), report_(memory_file()) {
    std::map<std::string, std::string> own = variables_of_local_rank(rank, count);
    own.emplace(kStoreVariable, path_of(store.descriptor()));
    own.emplace(kReportVariable, path_of(report_.descriptor()));
    std::vector<std::string> variables = environment_with(own);
    const std::vector<char*> argv = null_terminated(arguments);
    const std::vector<char*> envp = null_terminated(variables);
    // By its real name, which is the one that ps and top then show.
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    const pid_t parent = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) throw_system_error("", "start the ranks", errno);
    if (pid_ > 0) return;
    // The parent has threads, so only system calls are safe from here on.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    hold_stop_signals();
    ::fcntl(store.descriptor(), F_SETFD, 0);
    ::fcntl(report_.descriptor(), F_SETFD, 0);
    if (::getppid() == parent) ::execve(program.c_str(), argv.data(), envp.data());
    ::_exit(127);
  }
  RankProcess(const RankProcess&) = delete;
  RankProcess& operator=(const RankProcess&) = delete;

  ~RankProcess() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  int rank() const { return rank_; }

  bool has_ended() {
    if (pid_ != 0 && ::waitpid(pid_, &status_, WNOHANG) != 0) pid_ = 0;
    return pid_ == 0;
  }

  /// Not with SIGINT, which a terminal has sent it already, and of which a second ends it at once.
  void ask_to_stop() const { ::kill(pid_, SIGTERM); }

  /// Once it has ended: its exit status if it stopped as a signal asked it to, else 0.
  int stop_status() const {
    return WIFEXITED(status_) && is_stop_status(WEXITSTATUS(status_)) ? WEXITSTATUS(status_) : 0;
  }

  /// Once it has ended.
  std::optional<Failure> failure() const {
    if (status_ == 0 || stop_status() != 0) return std::nullopt;
    std::string report(report_.stamp().size, '\0');
    report_.read(0, std::as_writable_bytes(std::span(report)));
    std::int64_t step = 0;
    std::memcpy(&step, report.data(), std::min(report.size(), kStepBytes));
    if (report.size() > kStepBytes)
      return Failure{static_cast<Fault>(report[kStepBytes]), report.substr(kStepBytes + 1), step > 0};
    return Failure{.fault = Fault::kIo,
                   .message = fmt::format("rank {} {}{}; check that the machine has enough memory, and run "
                                          "the same command again to resume",
                                          rank_, describe_ending(status_), in_step(step)),
                   .is_in_step = step > 0};
  }

 private:
  int rank_;
  File report_;
  pid_t pid_ = 0;
  int status_ = 0;
};

}  // namespace

int launch_ranks(int count, const std::vector<std::string>& arguments) {
  // An inherited SIG_IGN would make the kernel discard the ranks' exit statuses.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const File store = memory_file();
  std::list<RankProcess> running;
  for (int rank = 0; rank < count; ++rank) running.emplace_back(rank, count, arguments, store);

  int status = 0;
  bool asked_to_stop = false;
  Failures failures;
  while (!running.empty() && Clock::now() < failures.deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (stop_signal() != 0 && !std::exchange(asked_to_stop, true)) {
      for (const RankProcess& process : running) process.ask_to_stop();
    }
    running.remove_if([&](RankProcess& process) {
      if (!process.has_ended()) return false;
      status = std::max(status, process.stop_status());
      if (const std::optional<Failure> failure = process.failure()) failures.add(*failure);
      return true;
    });
    if (failures.cause && std::ranges::count(running, 0, &RankProcess::rank) == 0) break;
  }
  if (failures.cause) failures.cause->raise();
  if (failures.echo) failures.echo->raise();
  return status != 0 && asked_to_stop ? exit_status_for(stop_signal()) : status;
}

std::vector<std::string> environment_for_user_programs(std::map<std::string, std::string> changes) {
  std::vector<std::string> removed = launcher_rank_variables();
  removed.insert(removed.end(), {kStoreVariable, kReportVariable});
  // The wheel has put its torch on the search path, and the program may use another.
  if (const char* search = std::getenv("SHARDWAVE_USERS_LIBRARY_PATH")) {
    removed.insert(removed.end(), {"SHARDWAVE_USERS_LIBRARY_PATH", "LD_LIBRARY_PATH"});
    if (*search != '\0') changes["LD_LIBRARY_PATH"] = search;
  }
  return environment_with(changes, removed);
}

std::optional<std::string> launcher_store_path() {
  const char* path = std::getenv(kStoreVariable);
  return path != nullptr ? std::optional<std::string>(path) : std::nullopt;
}

void tell_launcher_of_step(std::int64_t step) {
  if (const char* report = std::getenv(kReportVariable))
    File(report, O_WRONLY).write(0, std::as_bytes(std::span(&step, 1)));
}

std::string in_step(std::int64_t step) { return step > 0 ? fmt::format(" in step {}", step) : ""; }

int run_as_rank(const std::function<void()>& body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    const Fault fault = fault_of(error);
    if (const char* report = std::getenv(kReportVariable)) {
      File(report, O_WRONLY)
          .write(kStepBytes, bytes_of(static_cast<char>(fault) + std::string(error.what())));
      return 1;
    }
    // torchrun ends all ranks once one has exited, so those that wait here never get to repeat its message.
    if (const std::optional<int> local_rank = local_rank_under_torchrun()) {
      if (fault == Fault::kPeer) {
        std::this_thread::sleep_for(2 * kEchoPatience);
      } else if (*local_rank != 0) {
        std::this_thread::sleep_for(kEchoPatience);
      }
    }
    throw;
  }
}

}  // namespace shardwave
