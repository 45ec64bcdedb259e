#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAFunctions.h>

#include <cstdlib>

#include "shardwave/trainer/device/cuda_module_kernels.h"
#include "shardwave/trainer/device/gpu.h"

// LibTorch 2.16 has only the successor of the earlier backend.
#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using Nccl = c10d::ProcessGroupNCCL;
constexpr bool kConnectsWhenBound = false;
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using Nccl = c10d::nccl2::ProcessGroupNCCL;
constexpr bool kConnectsWhenBound = true;
#endif

namespace shardwave {
namespace {

class CudaModule final : public GpuModule {
 public:
  int count() const override { return c10::cuda::device_count_ensure_non_zero(); }

  std::string identity(int index) const override {
    const cudaUUID_t& uuid = at::cuda::getDeviceProperties(static_cast<c10::DeviceIndex>(index))->uuid;
    return {uuid.bytes, sizeof uuid.bytes};
  }

  void warn_of_synchronizations() const override {
    c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_WARN);
  }

  void launch(const KernelLaunch& call, int index) const override { launch_compiled(call, index); }

  c10::intrusive_ptr<c10d::Backend> collectives(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                                int world_size, std::chrono::seconds timeout) const override {
    // Our watchdog ends a job that hangs, and names the rank. LibTorch's would abort the process, or let the
    // GPU go on with half a sum; and to dump its records it polls the store, which the roll call needs.
    ::setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0", /*replace=*/1);
    ::setenv("TORCH_NCCL_DUMP_ON_TIMEOUT", "0", /*replace=*/0);
    // If CUDA holds that watchdog, its monitor too would abort the process before our default deadline.
    ::setenv("TORCH_NCCL_ENABLE_MONITORING", "0", /*replace=*/0);
    const auto options = Nccl::Options::create();
    options->timeout = timeout;
    options->group_name = "0";
    auto backend = c10::make_intrusive<Nccl>(store, rank, world_size, options);
    if (kConnectsWhenBound) backend->setBoundDeviceId(at::Device(at::kCUDA, c10::cuda::current_device()));
    return backend;
  }
};

}  // namespace
}  // namespace shardwave

const shardwave::GpuModule* shardwave_gpu_module() {
  static const shardwave::CudaModule module;
  return &module;
}
