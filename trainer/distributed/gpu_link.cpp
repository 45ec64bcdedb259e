#include "shardwave/trainer/distributed/gpu_link.h"

#include <fmt/core.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <cstdlib>

#include "shardwave/trainer/launch/abandon.h"

namespace shardwave {
namespace {

/// So that NCCL's own deadline, which names nobody, never comes first.
constexpr std::chrono::seconds kNcclGrace(120);

void give_up(RollCall& roll_call, std::chrono::seconds timeout) {
  try {
    roll_call.blame(std::runtime_error(fmt::format("its GPU has stood still for {} s", timeout.count())));
  } catch (const std::exception&) {
    abandon_rank(std::current_exception());
  }
}

void exit_at_once(int status, void* /*backend*/) {
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(status);
}

}  // namespace

GpuLink::GpuLink(const c10::intrusive_ptr<c10d::Store>& store, const Options& options, RollCall& roll_call)
    : watchdog_(options.timeout, [&roll_call, timeout = options.timeout] { give_up(roll_call, timeout); }) {
  // NCCL has no authentication either, so a job on one machine stays off the network.
  if (options.is_on_one_machine) ::setenv("NCCL_SOCKET_IFNAME", "=lo", /*replace=*/1);
  backend_ =
      gpu_module().collectives(c10::make_intrusive<c10d::PrefixStore>("nccl", store), options.ranks.rank,
                               options.ranks.world_size, options.timeout + kNcclGrace);
}

GpuLink::~GpuLink() {
  // The last handler to be added is the first to run.
  if (backend_) ::on_exit(exit_at_once, backend_.release());
}

void GpuLink::close() {
  const Watchdog::InCollective with_the_others(&watchdog_);
  backend_->shutdown();
  backend_.reset();
}

}  // namespace shardwave
