#include "shardwave/dataio/remote/credential_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <ctime>
#include <limits>
#include <map>
#include <mutex>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/per_process.h"

namespace shardwave {
namespace {

/// A shell command, whose output comes through a pipe. What it says on stderr may hold secrets, and is
/// dropped.
class KeyCommand {
 public:
  explicit KeyCommand(std::string command) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("/bin/sh", "run", errno);
    output_ = ends[0];
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    std::string shell = "/bin/sh";
    std::string flag = "-c";
    const std::array<char*, 4> words{shell.data(), flag.data(), command.data(), nullptr};
    if (::posix_spawn(&child_, shell.c_str(), &actions, nullptr, words.data(), environ) != 0) child_ = 0;
    ::posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);
  }
  KeyCommand(const KeyCommand&) = delete;
  KeyCommand& operator=(const KeyCommand&) = delete;
  ~KeyCommand() {
    ::close(output_);
    if (child_ > 0 && ::waitpid(child_, nullptr, WNOHANG) == 0 && ::kill(child_, SIGKILL) == 0)
      ::waitpid(child_, nullptr, 0);
  }

  /// Empty if it fails, or does not end in time. The pipe's end is no sign, since a daemon may inherit it.
  std::optional<std::string> output() {
    constexpr std::size_t kMostBytes = 1U << 20U;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    std::string text;
    while (child_ > 0 && text.size() < kMostBytes && std::chrono::steady_clock::now() < deadline) {
      int status = 0;  // It stays so in a program that ignores SIGCHLD.
      if (::waitpid(child_, &status, WNOHANG) != 0) child_ = 0;
      while (text.size() < kMostBytes && read_more(text)) continue;
      if (child_ == 0) return status == 0 ? std::optional(text) : std::nullopt;
      ::poll(nullptr, 0, 10);
    }
    return std::nullopt;
  }

 private:
  bool read_more(std::string& text) const {
    std::array<char, 4096> piece{};
    pollfd waiting{.fd = output_, .events = POLLIN};
    const ssize_t count = ::poll(&waiting, 1, 0) > 0 ? ::read(output_, piece.data(), piece.size()) : 0;
    text.append(piece.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return count > 0;
  }

  int output_ = -1;
  pid_t child_ = 0;
};

struct IssuedKeys {
  AwsCredentials keys;
  std::time_t expiry = 0;
};

/// Of an ISO 8601 time. Keys without one last until the store rejects them.
std::time_t expiry_at(const std::string& text) {
  std::tm time{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) return std::numeric_limits<std::time_t>::max();
  const std::size_t zone = text.find_first_of("+-", static_cast<std::size_t>(rest - text.c_str()));
  std::tm offset{};
  if (zone != std::string::npos) ::strptime(&text[zone], "%z", &offset);
  return ::timegm(&time) - offset.tm_gmtoff;
}

IssuedKeys ask_for_keys(const std::string& command, const std::string& setting) {
  const std::optional<std::string> output = KeyCommand(command).output();
  if (!output) throw IoError({}, fmt::format("{} failed", setting), "run its command by hand to see why");
  const Json answer = Json::parse(*output, nullptr, /*allow_exceptions=*/false);
  const auto text_at = [&](const char* key) {
    return answer.contains(key) && answer[key].is_string() ? answer[key].get<std::string>() : std::string();
  };
  IssuedKeys issued{.keys = {text_at("AccessKeyId"), text_at("SecretAccessKey"), text_at("SessionToken")},
                    .expiry = expiry_at(text_at("Expiration"))};
  if (issued.keys.key_id.empty() || issued.keys.secret.empty()) {
    throw IoError({}, fmt::format("{} printed no keys", setting),
                  "it must print a JSON object with AccessKeyId and SecretAccessKey");
  }
  return issued;
}

struct KeysByCommand {
  std::mutex mutex;
  std::map<std::string, IssuedKeys> issued;
};

}  // namespace

AwsCredentials keys_from_process(const std::string& command, const std::string& setting,
                                 const std::optional<AwsCredentials>& rejected) {
  auto& known = of_this_process<KeysByCommand>();
  // Held throughout, so that threads whose keys expire together run the command once.
  const std::scoped_lock lock(known.mutex);
  IssuedKeys& issued = known.issued[command];
  if (issued.expiry <= std::time(nullptr) || issued.keys == rejected) issued = ask_for_keys(command, setting);
  return issued.keys;
}

}  // namespace shardwave
