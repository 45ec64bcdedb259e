#include "shardwave/dataio/io/process_tag.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/per_process.h"

namespace shardwave {
namespace {

constexpr std::size_t kNodeDigits = 16;

std::string first_line_of(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// The same for processes that know each other by their ids.
std::uint64_t node_hash() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  std::error_code no_proc;
  return checksum(host.data() + first_line_of("/proc/sys/kernel/random/boot_id") +
                  std::filesystem::read_symlink("/proc/self/ns/pid", no_proc).native());
}

struct OwnTag {
  std::string text = fmt::format("{:016x}-{}", node_hash(), ::getpid());
};

std::optional<pid_t> id_in_tag(std::string_view tag) {
  if (tag.find_first_not_of("0123456789abcdef") != kNodeDigits || tag[kNodeDigits] != '-')
    return std::nullopt;
  const std::optional<pid_t> id = parse_whole<pid_t>(tag.substr(kNodeDigits + 1));
  return id > 0 ? id : std::nullopt;
}

}  // namespace

const std::string& process_tag() { return of_this_process<OwnTag>().text; }

bool is_process_tag(std::string_view text) { return id_in_tag(text).has_value(); }

bool is_known_to_have_ended(std::string_view tag) {
  const std::optional<pid_t> id = id_in_tag(tag);
  if (!id || !process_tag().starts_with(tag.substr(0, kNodeDigits))) return false;
  if (::kill(*id, 0) != 0 && errno == ESRCH) return true;
  // Its parent may not have waited for it yet.
  const std::string status = first_line_of(fmt::format("/proc/{}/stat", *id));
  return status.substr(status.rfind(')') + 1).starts_with(" Z");
}

}  // namespace shardwave
