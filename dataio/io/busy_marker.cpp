#include "shardwave/dataio/io/busy_marker.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/process_tag.h"

namespace shardwave {
namespace {

using namespace std::chrono_literals;

void write_beat(const File& marker, std::uint64_t beat) {
  marker.write(0, bytes_of(fmt::format("{} {}\n", process_tag(), beat)));
}

void keep_beating(const std::stop_token& stop, const File& marker) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  for (std::uint64_t beat = 1; !stopped.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); });
       ++beat) {
    try {
      write_beat(marker, beat);
      marker.sync();
    } catch (const IoError&) {
      continue;  // The work itself reports a failing disk.
    }
  }
}

/// Opened anew each time, since only that makes NFS ask its server. Empty if the file is gone.
std::optional<std::string> read_beat(const std::filesystem::path& path) {
  try {
    std::string text(64, '\0');
    text.resize(File(path, O_RDONLY | O_NONBLOCK).read_some(0, std::as_writable_bytes(std::span(text))));
    return text;
  } catch (const IoError&) {
    return local_stamp_of(path) ? std::optional(std::string()) : std::nullopt;
  }
}

/// Watches the marker until it shows life, goes, or proves abandoned, in which case it is removed.
bool is_held(const std::filesystem::path& path) {
  const std::optional<std::string> first = read_beat(path);
  if (!first) return false;
  const std::string holder = first->substr(0, first->find(' '));
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (true) {
    const bool is_abandoned = holder == process_tag() || is_known_to_have_ended(holder) ||
                              std::chrono::steady_clock::now() > deadline;
    const std::optional<std::string> latest = read_beat(path);
    if (latest != first) return latest && latest->starts_with(holder + ' ');
    if (is_abandoned) break;
    std::this_thread::sleep_for(50ms);
  }
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw_system_error(path, "delete", errno);
  return false;
}

bool create_if_absent(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 && errno != EEXIST) throw_system_error(path, "create", errno);
  if (descriptor >= 0) ::close(descriptor);
  return descriptor >= 0;
}

}  // namespace

std::unique_ptr<BusyMarker> BusyMarker::take(const std::filesystem::path& path) {
  while (!create_if_absent(path)) {
    if (is_held(path)) return nullptr;
  }
  try {
    return std::make_unique<BusyMarker>(File(path, O_WRONLY));
  } catch (...) {
    ::unlink(path.c_str());
    throw;
  }
}

BusyMarker::BusyMarker(File created) : file_(std::move(created)) {
  write_beat(file_, 0);
  heartbeat_ = std::jthread([this](const std::stop_token& stop) { keep_beating(stop, file_); });
}

BusyMarker::~BusyMarker() {
  if (file_.is_at_its_path()) ::unlink(file_.path().c_str());
}

}  // namespace shardwave
