#include "shardwave/trainer/nn/precision.h"

#include <ATen/autocast_mode.h>

namespace shardwave {

namespace autocast = at::autocast;

Autocast::Autocast(at::ScalarType type)
    : was_enabled_(autocast::is_autocast_enabled(at::kCPU)),
      type_before_(autocast::get_autocast_dtype(at::kCPU)) {
  autocast::set_autocast_enabled(at::kCPU, type != at::kFloat);
  if (type != at::kFloat) autocast::set_autocast_dtype(at::kCPU, type);
  // A cached cast would outlive a change of the weights, or lack a graph if it was made without gradients.
  autocast::set_autocast_cache_enabled(false);
}

Autocast::~Autocast() {
  autocast::set_autocast_enabled(at::kCPU, was_enabled_);
  autocast::set_autocast_dtype(at::kCPU, type_before_);
}

}  // namespace shardwave
