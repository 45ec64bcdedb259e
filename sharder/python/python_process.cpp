#include "shardwave/sharder/python/python_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/sharder/launchers/process.h"
#include "shardwave/sharder/python/worker_source.h"

namespace shardwave {
namespace {

/// As start.py has it.
constexpr int kWorkersDescriptor = 3;

std::string python_program() {
  if (std::string named = text_from_environment("SHARDWAVE_PYTHON"); !named.empty()) return named;
  std::error_code unknown;
  const auto beside = std::filesystem::read_symlink("/proc/self/exe", unknown).replace_filename("python3");
  return ::access(beside.c_str(), X_OK) == 0 ? beside.native() : "python3";
}

/// A scheduler sends its warning to all processes of a job, and this one has to last until the run is saved.
/// What it prints goes to standard error, so that results on standard output stay whole.
int spawn_python(pid_t& pid, std::vector<std::string> arguments, int socket) {
  return start_program(pid, {.arguments = std::move(arguments),
                             .variables = environment_for_user_programs(),
                             .descriptors = {{socket, kWorkersDescriptor}, {STDERR_FILENO, STDOUT_FILENO}},
                             .blocked_signals = {SIGINT, SIGTERM, SIGUSR1}});
}

/// Without collecting it, so that its number stays its own.
bool has_exited(pid_t pid) {
  siginfo_t info{};
  return ::waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

std::string line_of(const PythonCall& call) {
  Json forms = Json::array();
  for (const Array& array : call.arrays) {
    forms.push_back({{"dtype", name_of(array.dtype())},
                     {"shape", array.shape()},
                     {"value_bytes", size_of(array.dtype())}});
  }
  return to_text({{"function", call.function}, {"values", call.values}, {"arrays", forms}}) + "\n";
}

}  // namespace

PythonProcess::~PythonProcess() { end(); }

void PythonProcess::start(const PythonCall& call) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_system_error(call.subject, "start Python", errno);
  program_ = python_program();
  const std::map<std::string, std::string> modules = worker_source();
  const int code = spawn_python(pid_, {program_, "-c", modules.at("start")}, ends[1]);
  ::close(ends[1]);
  if (code != 0) {
    ::close(ends[0]);
    pid_ = 0;
    throw UsageError(
        {.file = call.subject},
        fmt::format("needs Python, and {} cannot be started ({})", program_, std::strerror(code)),
        "install Python 3.10 or later, or name one in SHARDWAVE_PYTHON");
  }
  socket_ = ends[0];
  send(bytes_of(to_text(modules) + "\n"), call);
}

int PythonProcess::end() {
  if (pid_ == 0) return 0;
  ::close(socket_);
  // With all that it has started.
  ::kill(-pid_, SIGKILL);
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

void PythonProcess::throw_death(const PythonCall& call) {
  // Its socket closes a moment before it has a status.
  for (int tries = 0; pid_ != 0 && tries < 200 && !has_exited(pid_); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (pid_ != 0) ending_ = describe_ending(end());
  throw IoError({.file = call.subject}, fmt::format("its Python ({}) {}", program_, ending_),
                "see what it printed above, check that there is enough memory, and run the command again");
}

void PythonProcess::await(short event, const PythonCall& call) {
  constexpr int kLookEveryMs = 200;
  pollfd watched{.fd = socket_, .events = event};
  while (::poll(&watched, 1, kLookEveryMs) <= 0) {
    // Its own children may keep the socket open.
    if (has_exited(pid_)) throw_death(call);
    if (!call.patience || std::chrono::steady_clock::now() < deadline_) continue;
    end();
    ending_ = fmt::format("gave no answer in {} s", call.patience->count());
    throw_death(call);
  }
}

void PythonProcess::send(std::span<const std::byte> bytes, const PythonCall& call) {
  while (!bytes.empty()) {
    await(POLLOUT, call);
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) throw_death(call);
    bytes = bytes.subspan(std::max<ssize_t>(0, sent));
  }
}

void PythonProcess::receive(std::span<std::byte> out, const PythonCall& call) {
  while (!out.empty()) {
    await(POLLIN, call);
    const ssize_t got = ::recv(socket_, out.data(), out.size(), MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) throw_death(call);
    out = out.subspan(std::max<ssize_t>(0, got));
  }
}

PythonAnswer PythonProcess::call(const PythonCall& call) {
  const std::scoped_lock lock(mutex_);
  if (!ending_.empty()) throw_death(call);
  deadline_ = std::chrono::steady_clock::now() + call.patience.value_or(std::chrono::seconds(0));
  if (pid_ == 0) start(call);
  send(bytes_of(line_of(call)), call);
  for (const Array& array : call.arrays) send(array.bytes(), call);

  std::uint64_t size = 0;
  receive(std::as_writable_bytes(std::span(&size, 1)), call);
  std::string text(size, '\0');
  receive(std::as_writable_bytes(std::span(text)), call);
  Json header = Json::parse(text);
  if (header.contains("fault")) {
    const Json& fault = header["fault"];
    const Place place{.file = call.subject};
    if (fault["is_usage"] == true) throw UsageError(place, fault["finding"], fault["remedy"]);
    throw IoError(place, fault["finding"], fault["remedy"]);
  }
  PythonAnswer answer;
  answer.values = std::move(header["values"]);
  for (const Json& form : header["arrays"]) {
    const DType dtype = form["dtype"] == "int64" ? DType::kInt64 : DType::kFloat32;
    receive(answer.arrays.emplace_back(dtype, form["shape"].get<Shape>()).bytes(), call);
  }
  return answer;
}

}  // namespace shardwave
