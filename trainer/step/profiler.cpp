#include "shardwave/trainer/step/profiler.h"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <cstdlib>

#include "shardwave/trainer/device/device.h"

namespace shardwave {

void record_trace(const std::filesystem::path& trace, bool with_memory, const std::function<void()>& work) {
  namespace kineto = torch::autograd::profiler;
  namespace impl = torch::profiler::impl;
  // Otherwise Kineto reports each of its stages on stderr.
  ::setenv("KINETO_LOG_LEVEL", "6", /*replace=*/0);
  const impl::ProfilerConfig config(impl::ProfilerState::KINETO, /*report_input_shapes=*/true, with_memory);
  std::set activities{impl::ActivityType::CPU};
  if (model_device().is_cuda()) activities.insert(impl::ActivityType::CUDA);
  // So that the trace holds the kernels of this work, all of them and no others.
  wait_for_device();
  kineto::prepareProfiler(config, activities);
  kineto::enableProfiler(config, activities);
  try {
    work();
    wait_for_device();
  } catch (...) {
    kineto::disableProfiler();
    throw;
  }
  kineto::disableProfiler()->save(trace);
}

void in_named_range(const char* name, const std::function<void()>& work) {
  RECORD_USER_SCOPE(name);
  work();
}

}  // namespace shardwave
