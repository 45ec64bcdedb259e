#include "shardwave/trainer/nn/precision.h"

#include <ATen/autocast_mode.h>

namespace shardwave {
namespace {

namespace autocast = at::autocast;

void set_autocast(at::ScalarType type) {
  for (const at::DeviceType device : {at::kCPU, at::kCUDA}) {
    autocast::set_autocast_enabled(device, type != at::kFloat);
    if (type != at::kFloat) autocast::set_autocast_dtype(device, type);
  }
}

}  // namespace

Autocast::Autocast(at::ScalarType type) : before_(current()) {
  set_autocast(type);
  // A cached cast would outlive a change of the weights, or lack a graph if it was made without gradients.
  autocast::set_autocast_cache_enabled(false);
}

Autocast::~Autocast() { set_autocast(before_); }

at::ScalarType Autocast::current() {
  return autocast::is_autocast_enabled(at::kCPU) ? autocast::get_autocast_dtype(at::kCPU) : at::kFloat;
}

}  // namespace shardwave
