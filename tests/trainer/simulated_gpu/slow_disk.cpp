// For LD_PRELOAD: syncing a checkpoint's tensors takes until the file that SLOW_DISK_GATE names exists.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void wait_at_gate(int descriptor) {
  std::array<char, 64> link{};
  std::array<char, 4096> path{};
  static_cast<void>(std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor));
  const char* gate = std::getenv("SLOW_DISK_GATE");
  if (gate == nullptr || ::readlink(link.data(), path.data(), path.size() - 1) < 0) return;
  while (std::strstr(path.data(), ".safetensors") != nullptr && ::access(gate, F_OK) != 0) ::usleep(10'000);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" [[gnu::visibility("default")]] int fsync(int descriptor) {
  wait_at_gate(descriptor);
  return static_cast<int>(::syscall(SYS_fsync, descriptor));
}

extern "C" [[gnu::visibility("default")]] int fdatasync(int descriptor) { return fsync(descriptor); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
