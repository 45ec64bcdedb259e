#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/metrics/running_means.h"

// What code without tensors needs of the device.
namespace shardwave {

/// `wanted`, or for kAuto the GPU if there is one for each of these ranks, and else the CPU. It warns if that
/// leaves a GPU idle.
DeviceKind find_device(DeviceKind wanted, const Ranks& ranks, const Observer& observer);

/// Takes this rank's device for the whole process, which must not have computed anything yet. Throws
/// UsageError if it has none of that kind, which find_device has given.
void choose_device(DeviceKind kind, const Ranks& ranks);

/// What `settings` ("key=value") say of the key `device`.
DeviceKind device_among(std::span<const std::string> settings);

/// Says that the same shapes will come again and again, so that cuDNN may search for its fastest convolutions
/// and plan attention. For each new shape, either takes longer than many steps.
void expect_steady_shapes();

/// Returns once the device has computed what is queued. Copies and collectives for later may still run.
void wait_for_computation();

/// The figures memory/gpu_*, with the peak since the last call. Empty on the CPU.
Metrics take_gpu_memory();

/// With SHARDWAVE_GPU_WAITS set, LibTorch warns whenever the host waits for the GPU, and this prints in which
/// step the next warnings fall.
void mark_step_for_waits(std::int64_t step);

}  // namespace shardwave
