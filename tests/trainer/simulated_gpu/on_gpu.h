#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "shardwave/trainer/device/choice.h"

namespace shardwave {

/// On the simulated GPU, or on a real one if SHARDWAVE_GPU_MODULE names the real module.
class Device : public testing::Test {
 protected:
  void SetUp() override {
    ::setenv("SHARDWAVE_GPU_MODULE", SIMULATED_GPU, /*replace=*/0);
    ::setenv("SHARDWAVE_GPU_WAITS", "1", /*replace=*/1);
    choose_device(DeviceKind::kCuda, {});
  }
};

}  // namespace shardwave
