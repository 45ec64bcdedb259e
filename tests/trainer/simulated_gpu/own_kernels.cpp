#include "own_kernels.h"

#include <ATen/core/Tensor.h>

#include "runtime.h"
#include "shardwave/trainer/device/gpu.h"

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
  bool has_run = false;
  for_each_kernel([&]<class Kernel> { has_run = has_run || run_if_named<Kernel>(call); });
  TORCH_CHECK(has_run, "there is no kernel ", call.name);
}

}  // namespace simulated
}  // namespace shardwave
