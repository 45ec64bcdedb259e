#include "shardwave/trainer/device/gpu.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/launchers/launcher.h"

namespace shardwave {
namespace {

const GpuModule* load_module() {
  const char* named = std::getenv("SHARDWAVE_GPU_MODULE");
  if (named == nullptr && SHARDWAVE_LIBTORCH_HAS_CUDA == 0) {
    throw UsageError(
        {}, "the device cuda needs a LibTorch with CUDA, and this build's is for the CPU only",
        "run scripts/setup --libtorch with the folder of PyPI's torch; docs/gpus.md has the steps");
  }
  const std::filesystem::path file =
      named != nullptr ? named
                       : std::filesystem::read_symlink("/proc/self/exe").parent_path() / "shardwave-cuda.so";
  void* module = ::dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* symbol = module != nullptr ? ::dlsym(module, "shardwave_gpu_module") : nullptr;
  if (symbol == nullptr) {
    throw UsageError({}, fmt::format("the module for the device cuda cannot be loaded ({})", ::dlerror()),
                     "use the torch from PyPI that this trainer was built for, or set the device cpu");
  }
  // LibTorch looks for CUDA once, and keeps the answer.
  TORCH_CHECK(at::detail::getCUDAHooks().isBuilt(), "LibTorch was asked about CUDA before that was loaded");
  return reinterpret_cast<decltype(&shardwave_gpu_module)>(symbol)();
}

int count_gpus() {
  const GpuModule& module = gpu_module();
  try {
    return module.count();
  } catch (const c10::Error& error) {
    const std::string& reason = error.msg();
    throw UsageError({},
                     fmt::format("no GPU can be used ({})",
                                 reason.substr(0, std::min(reason.find('\n'), reason.find(". ")))),
                     "check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu");
  }
}

bool driver_shows_gpus() {
  void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return false;
  auto* const start = reinterpret_cast<int (*)(unsigned)>(::dlsym(driver, "cuInit"));
  // CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE. Any other fault is one to tell of.
  constexpr std::array kNoGpu{34, 100};
  return start != nullptr && std::ranges::count(kNoGpu, start(0)) == 0;
}

}  // namespace

int usable_gpus() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == '\0') return 0;
  return std::getenv("SHARDWAVE_GPU_MODULE") != nullptr || driver_shows_gpus() ? count_gpus() : 0;
}

const GpuModule& gpu_module() {
  static const GpuModule* const module = load_module();
  return *module;
}

int gpu_of(const Ranks& ranks) {
  const int gpus = count_gpus();
  if (ranks.world_size == 1) return 0;
  // Other launchers may show each rank only a GPU of its own. Team finds out if they do not.
  if (launcher_store_path() && ranks.local_world_size > gpus) {
    throw UsageError({},
                     fmt::format("{} is {}, but this machine shows {}", option("nproc"),
                                 ranks.local_world_size, counted(gpus, "GPU")),
                     "start one rank for each GPU");
  }
  return launch_from_environment().local_rank.value_or(ranks.rank) % gpus;
}

}  // namespace shardwave
