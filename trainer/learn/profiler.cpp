#include "shardwave/trainer/learn/profiler.h"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <cstdlib>

namespace shardwave {

void record_trace(const std::filesystem::path& trace, bool with_memory, const std::function<void()>& work) {
  namespace kineto = torch::autograd::profiler;
  namespace impl = torch::profiler::impl;
  // Otherwise Kineto reports each of its stages on stderr.
  ::setenv("KINETO_LOG_LEVEL", "6", /*replace=*/0);
  const impl::ProfilerConfig config(impl::ProfilerState::KINETO, /*report_input_shapes=*/true, with_memory);
  const std::set activities{impl::ActivityType::CPU};
  kineto::prepareProfiler(config, activities);
  kineto::enableProfiler(config, activities);
  try {
    work();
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
