#include "shardwave/trainer/device/cuda_module_kernels.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <memory>
#include <string>

#include "shardwave/trainer/device/nvrtc_options.h"

extern "C" const char shardwave_kernel_source[];

namespace shardwave {
namespace {

constexpr unsigned kThreadsInBlock = 256;

struct DestroyProgram {
  void operator()(nvrtcProgram program) const { nvrtcDestroyProgram(&program); }
};

void check_nvrtc(nvrtcResult result) {
  TORCH_CHECK(result == NVRTC_SUCCESS, "NVRTC: ", nvrtcGetErrorString(result));
}

/// Machine code, since a driver refuses the PTX of an NVRTC that is newer than itself.
std::string compile(int architecture) {
  nvrtcProgram created = nullptr;
  check_nvrtc(nvrtcCreateProgram(&created, shardwave_kernel_source, "kernels.cu", 0, nullptr, nullptr));
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram> program(created);
  const std::vector<std::string> words = nvrtc_options(architecture);
  std::vector<const char*> options;
  for (const std::string& word : words) options.push_back(word.c_str());
  std::size_t size = 0;
  if (nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
    check_nvrtc(nvrtcGetProgramLogSize(program.get(), &size));
    std::string log(size, '\0');
    check_nvrtc(nvrtcGetProgramLog(program.get(), log.data()));
    TORCH_CHECK(false, "NVRTC cannot compile for sm_", architecture, ": ", log.c_str());
  }
  check_nvrtc(nvrtcGetCUBINSize(program.get(), &size));
  std::string code(size, '\0');
  check_nvrtc(nvrtcGetCUBIN(program.get(), code.data()));
  return code;
}

/// The driver is not linked, so that the module also loads where there is none.
template <class Function>
Function* in_driver(const char* name) {
  void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = driver != nullptr ? ::dlsym(driver, name) : nullptr;
  TORCH_CHECK(function != nullptr, "NVIDIA's driver lacks ", name);
  return reinterpret_cast<Function*>(function);
}

void check_driver(CUresult result, const char* what) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  in_driver<decltype(cuGetErrorString)>("cuGetErrorString")(result, &reason);
  TORCH_CHECK(false, "CUDA error in ", what, ": ", reason != nullptr ? reason : "unknown error");
}

CUmodule load(int gpu) {
  const cudaDeviceProp& properties = *at::cuda::getDeviceProperties(static_cast<c10::DeviceIndex>(gpu));
  const std::string code = compile((10 * properties.major) + properties.minor);
  CUmodule module = nullptr;
  check_driver(in_driver<decltype(cuModuleLoadData)>("cuModuleLoadData")(&module, code.data()),
               "loading kernels");
  return module;
}

}  // namespace

void launch_compiled(const KernelLaunch& call, int gpu) {
  // The driver needs the GPU's context on this thread, which may be one of autograd's.
  C10_CUDA_CHECK(cudaSetDevice(gpu));
  static CUmod_st* const module = load(gpu);
  static auto* const find = in_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction");
  static auto* const launch = in_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  CUfunction function = nullptr;
  check_driver(find(&function, module, call.name), call.name);
  std::int64_t threads = call.threads;
  std::array<void*, 2> arguments{const_cast<void*>(call.arguments), &threads};
  const auto blocks = static_cast<unsigned>((threads + kThreadsInBlock - 1) / kThreadsInBlock);
  check_driver(
      launch(function, blocks, 1, 1, kThreadsInBlock, 1, 1, /*sharedMemBytes=*/0,
             c10::cuda::getCurrentCUDAStream(static_cast<c10::DeviceIndex>(gpu)).stream(), arguments.data(),
             /*extra=*/nullptr),
      call.name);
}

}  // namespace shardwave

std::size_t shardwave_compile_kernels(int architecture) { return shardwave::compile(architecture).size(); }
