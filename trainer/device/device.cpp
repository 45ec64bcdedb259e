#include "shardwave/trainer/device/device.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/StreamGuard.h>
#include <fmt/core.h>

#include <cstdlib>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/device/choice.h"
#include "shardwave/trainer/device/gpu.h"

namespace shardwave {
namespace {

struct Gpu {
  at::Device device;
  c10::Stream uploads;
  bool tells_of_waits = false;
};

/// Set once, before there is work for other threads.
std::optional<Gpu> chosen_gpu;

c10::Stream current_stream(at::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

/// LibTorch's allocator keeps such memory from reuse until the copies that were queued for it are done.
at::Tensor pinned_like(const at::Tensor& tensor) {
  return at::empty(tensor.sizes(), at::dtype(tensor.dtype()).pinned_memory(true));
}

/// Returns a stream for uploads. It runs a kernel, so that a GPU that is taken, full or too old fails here.
c10::Stream start_gpu(at::Device device) {
  try {
    const c10::impl::VirtualGuardImpl gpus(at::kCUDA);
    gpus.setDevice(device);
    at::globalContext().lazyInitDevice(at::kCUDA);
    at::ones({1}, device);
    return gpus.getStreamFromGlobalPool(device);
  } catch (const c10::Error& error) {
    const std::string& reason = error.msg();
    throw IoError({},
                  fmt::format("{} cannot be used ({})", device.str(), reason.substr(0, reason.find('\n'))),
                  "check in nvidia-smi that this GPU is free, and that LibTorch supports its model, or set "
                  "the device cpu");
  }
}

}  // namespace

DeviceKind find_device(DeviceKind wanted, const Ranks& ranks, const Observer& observer) {
  if (wanted != DeviceKind::kAuto) return wanted;
  int gpus = 0;
  try {
    gpus = usable_gpus();
  } catch (const UsageError& error) {
    observer.warn(fmt::format("running on the CPU: {}; {}", error.finding(), error.remedy()));
  }
  if (gpus == 0) return DeviceKind::kCpu;
  // srun, or a script under mpirun, may show each task only a GPU of its own.
  const Launch launch = launch_from_environment();
  const bool is_task =
      (launch.launcher == Launcher::kSrun || launch.launcher == Launcher::kMpi) && launch.world_size > 1;
  if (is_task || ranks.local_world_size <= gpus) return DeviceKind::kCuda;
  observer.warn(
      fmt::format("running on the CPU: this machine shows {} for {} ranks; start one rank for each GPU, or "
                  "set the device",
                  counted(gpus, "GPU"), ranks.local_world_size));
  return DeviceKind::kCpu;
}

void choose_device(DeviceKind kind, const Ranks& ranks) {
  if (kind != DeviceKind::kCuda || chosen_gpu) return;
  const at::Device device(at::kCUDA, static_cast<c10::DeviceIndex>(gpu_of(ranks)));
  // attend() turns it on for the calls that it suits.
  at::globalContext().setSDPUseCuDNN(false);
  // Its convolutions round float32 to 10 bits by default, and not every command has a train.tf32.
  at::globalContext().setAllowTF32CuDNN(false);
  chosen_gpu = {.device = device,
                .uploads = start_gpu(device),
                .tells_of_waits = std::getenv("SHARDWAVE_GPU_WAITS") != nullptr};
  if (chosen_gpu->tells_of_waits) gpu_module().warn_of_synchronizations();
}

DeviceKind device_among(std::span<const std::string> settings) {
  Settings given("", config_entries_of(Json::object(), "", settings));
  return read_device(given);
}

void expect_steady_shapes() { at::globalContext().setBenchmarkCuDNN(true); }

bool has_steady_shapes() { return at::globalContext().benchmarkCuDNN(); }

Metrics take_gpu_memory() {
  if (!chosen_gpu) return {};
  constexpr auto kAllPools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
  c10::DeviceAllocator& allocator = *c10::getDeviceAllocator(at::kCUDA);
  const c10::CachingDeviceAllocator::DeviceStats stats = allocator.getDeviceStats(chosen_gpu->device.index());
  allocator.resetPeakStats(chosen_gpu->device.index());
  return {{"memory/gpu_allocated_bytes", stats.allocated_bytes[kAllPools].current},
          {"memory/gpu_peak_bytes", stats.allocated_bytes[kAllPools].peak},
          {"memory/gpu_reserved_bytes", stats.reserved_bytes[kAllPools].current},
          {"memory/gpu_retries", stats.num_alloc_retries}};
}

void mark_step_for_waits(std::int64_t step) {
  if (chosen_gpu && chosen_gpu->tells_of_waits) fmt::print(stderr, "waits in step {}:\n", step);
}

at::Device model_device() { return chosen_gpu ? chosen_gpu->device : at::kCPU; }

at::Tensor to_device(const at::Tensor& tensor) {
  if (!chosen_gpu || !tensor.is_cpu()) return tensor;
  const at::Device device = chosen_gpu->device;
  const c10::Stream uploads = chosen_gpu->uploads;
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), tensor.options().device(device));
  const at::Tensor pinned = pinned_like(tensor).copy_(tensor);
  at::Tensor uploaded;
  c10::Event arrival(at::kCUDA);
  {
    // Allocated for this stream too, since memory of the other may still be in use by its queued work.
    const c10::StreamGuard beside(uploads);
    uploaded = pinned.to(pinned.options().device(device), /*non_blocking=*/true);
    arrival.record(uploads);
  }
  const c10::Stream user = current_stream(device);
  arrival.block(user);
  uploaded.record_stream(user);
  return uploaded;
}

at::Tensor Constant::like(const at::Tensor& other) const {
  if (!other.is_cpu() && !on_gpu_.defined()) on_gpu_ = to_device(on_host_);
  return (other.is_cpu() ? on_host_ : on_gpu_).to(other.scalar_type());
}

void move_to_device(const at::Tensor& weight) {
  // Not through to_device, whose pinned memory would stay cached.
  if (chosen_gpu) weight.set_data(weight.detach().to(chosen_gpu->device));
}

void wait_for_computation() {
  if (chosen_gpu) current_stream(chosen_gpu->device).synchronize();
}

void wait_for_device() {
  if (chosen_gpu) c10::impl::VirtualGuardImpl(at::kCUDA).synchronizeDevice(chosen_gpu->device.index());
}

Readback::Readback(at::Tensor tensor) : values_(std::move(tensor)) {
  if (values_.is_cpu()) return;
  const c10::Stream stream = current_stream(values_.device());
  values_ = pinned_like(values_).copy_(values_.detach(), /*non_blocking=*/true);
  arrival_ = std::make_shared<c10::Event>(at::kCUDA);
  arrival_->record(stream);
}

at::Tensor Readback::values() const {
  if (arrival_) arrival_->synchronize();
  return values_;
}

}  // namespace shardwave
