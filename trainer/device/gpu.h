#pragma once

#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "shardwave/loaders/options/ranks.h"

namespace at {
class Tensor;
}

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

// All that needs CUDA's or NCCL's headers lives in a module beside the executable, so work on the CPU never
// loads their gigabytes. Loading it registers CUDA with LibTorch, whose generic interface does the rest.
namespace shardwave {

/// One call of a kernel in kernels/.
struct KernelLaunch {
  const char* name = nullptr;
  const void* arguments = nullptr;
  std::int64_t threads = 0;
  std::span<const at::Tensor> reads;
  std::span<const at::Tensor> writes;
};

class GpuModule {
 public:
  virtual ~GpuModule() = default;

  /// Of the GPUs that this process sees. In place of 0 it throws c10::Error with the reason.
  virtual int count() const = 0;
  /// Bytes that are the same in all processes that use this GPU, whatever number they know it by.
  virtual std::string identity(int index) const = 0;
  /// From now on, LibTorch warns of each operation that makes the host wait for the GPU.
  virtual void warn_of_synchronizations() const = 0;
  /// Queues the kernel on the current stream of that GPU.
  virtual void launch(const KernelLaunch& call, int index) const = 0;
  /// NCCL on the current GPU, which joins the ranks now or in its first collective.
  virtual c10::intrusive_ptr<c10d::Backend> collectives(const c10::intrusive_ptr<c10d::Store>& store,
                                                        int rank, int world_size,
                                                        std::chrono::seconds timeout) const = 0;
};

/// Loads the module on first use: the file that SHARDWAVE_GPU_MODULE names, else shardwave-cuda.so. Throws
/// UsageError if it cannot.
const GpuModule& gpu_module();

/// How many GPUs this process can use. Where the machine has none, it finds that out without the module.
/// Throws UsageError if there are some that it cannot use.
int usable_gpus();

/// The number of this rank's GPU among those that it sees. Throws UsageError if there is none for it.
int gpu_of(const Ranks& ranks);

}  // namespace shardwave

/// Only a module defines it.
extern "C" [[gnu::visibility("default")]] const shardwave::GpuModule* shardwave_gpu_module();
