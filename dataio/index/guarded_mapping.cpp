#include "shardwave/dataio/index/guarded_mapping.h"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

/// Slots are reused but never freed, so the signal handler can walk them without a lock.
struct GuardedMapping::Slot {
  std::atomic<bool> taken = true;
  std::atomic<std::byte*> start = nullptr;
  std::atomic<std::size_t> size = 0;
  Slot* next = nullptr;
};

namespace {

using Slot = GuardedMapping::Slot;

std::atomic<Slot*> slots = nullptr;
struct sigaction earlier_action;

bool blank_mapping_at(const void* address) {
  for (const Slot* slot = slots; slot != nullptr; slot = slot->next) {
    std::byte* start = slot->start;
    const std::size_t size = slot->size;
    if (start == nullptr || start != slot->start) continue;
    if (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start) >= size) continue;
    return ::mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code > 0;
  if (is_fault && blank_mapping_at(info->si_addr)) return;
  if (earlier_action.sa_handler == SIG_IGN && !is_fault) return;
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else {
    earlier_action.sa_handler(signal);
  }
}

void install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigaction(SIGBUS, &action, &earlier_action);
}

Slot* take_slot() {
  for (Slot* slot = slots; slot != nullptr; slot = slot->next) {
    if (!slot->taken.exchange(true)) return slot;
  }
  auto* slot = new Slot{.next = slots};
  while (!slots.compare_exchange_weak(slot->next, slot)) {
  }
  return slot;
}

}  // namespace

GuardedMapping::GuardedMapping(const File& file, std::size_t size) : slot_(take_slot()) {
  static std::once_flag installed;
  std::call_once(installed, install_handler);
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (address == MAP_FAILED) {
    slot_->taken = false;
    throw_system_error(file.path(), "map", errno);
  }
  bytes_ = {static_cast<std::byte*>(address), size};
  slot_->size = size;
  slot_->start = bytes_.data();
}

GuardedMapping::~GuardedMapping() {
  slot_->start = nullptr;
  slot_->taken = false;
  ::munmap(bytes_.data(), bytes_.size());
}

}  // namespace shardwave
