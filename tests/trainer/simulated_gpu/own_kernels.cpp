#include <ATen/core/Tensor.h>

#include "runtime.h"
#include "shardwave/trainer/device/gpu.h"
#include "shardwave/trainer/device/kernels/draws.h"
#include "shardwave/trainer/device/kernels/schedule_free.h"
#include "shardwave/trainer/device/kernels/snake.h"

namespace shardwave {

float kernels::Float16::get() const { return c10::Half(stored, c10::Half::from_bits()); }
kernels::Float16 kernels::Float16::of(float value) { return {c10::Half(value).x}; }

namespace simulated {
namespace {

template <class Kernel>
bool run_if_named(const KernelLaunch& call) {
  if (std::string_view(call.name) != Kernel::kName) return false;
  static_assert(sizeof(Kernel) + sizeof(call.threads) <= 4096, "CUDA takes no more arguments");
  for (std::int64_t thread = call.threads; thread-- > 0;)
    (*static_cast<const Kernel*>(call.arguments))(thread);
  return true;
}

}  // namespace

void run_own_kernel(const KernelLaunch& call) {
  for (const at::Tensor& tensor : call.reads) lend(tensor, false, call.name);
  for (const at::Tensor& tensor : call.writes) lend(tensor, true, call.name);
  TORCH_CHECK(run_if_named<kernels::Draw>(call) || run_if_named<kernels::Dropout>(call) ||
                  run_if_named<kernels::SnakeForward>(call) || run_if_named<kernels::SnakeBackward>(call) ||
                  run_if_named<kernels::ScheduleFreeUpdate>(call),
              "there is no kernel ", call.name);
}

}  // namespace simulated
}  // namespace shardwave
