#include "runtime.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <set>
#include <sstream>
#include <utility>

namespace shardwave::simulated {
namespace {

// As in CUDA, a new thread starts on the first GPU and its default stream.
thread_local c10::DeviceIndex thread_gpu = 0;
thread_local std::size_t thread_stream = 0;
std::atomic<bool> warns = false;

void note_synchronization(std::string_view operation) {
  if (!warns) return;
  TORCH_WARN("called a synchronizing CUDA operation: ", operation);
}

class GpuAllocator final : public c10::DeviceAllocator {
 public:
  static GpuAllocator& only() {
    static auto* const allocator = new GpuAllocator;
    return *allocator;
  }

  struct Block {
    void* data = nullptr;
    std::int64_t bytes = 0;
    History history;
  };

  c10::DataPtr allocate(std::size_t size) override {
    const c10::Device device(c10::kCUDA, thread_gpu);
    if (size == 0) return {nullptr, device};
    static const c10::Device first_used = device;
    TORCH_CHECK(device == first_used, "a rank that works on ", first_used, " has allocated on ", device);
    const auto bytes = static_cast<std::int64_t>(size);
    TORCH_CHECK_WITH(OutOfMemoryError, held() + bytes <= limit_, "CUDA out of memory. Tried to allocate ",
                     size, " bytes. GPU 0 has a total capacity of ", limit_, " bytes.");
    auto* block = new Block{
        .data = c10::alloc_cpu(size), .bytes = bytes, .history = {.allocating_stream = thread_stream}};
    // NaN, for whatever is read before it is written.
    std::memset(block->data, 0xFF, size);
    // Earlier work of the stream may still be using this memory.
    timeline().access(thread_stream, block->history, {.end_byte = size, .writes = true});
    count(block->data, bytes);
    return {block->data, block, release, device};
  }

  void recordStream(const c10::DataPtr& memory, c10::Stream stream) override {
    if (History* history = history_of(memory)) history->is_recorded.at(stream.id()) = true;
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*device*/) override {
    const std::scoped_lock lock(mutex_);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0] = allocated_;
    stats.reserved_bytes[0].current = reserved_;
    return stats;
  }

  void resetPeakStats(c10::DeviceIndex /*device*/) override {
    const std::scoped_lock lock(mutex_);
    allocated_.reset_peak();
  }

  void copy_data(void* to, const void* from, std::size_t size) const override { std::memcpy(to, from, size); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}

 private:
  static void release(void* context) {
    const std::unique_ptr<Block> block(static_cast<Block*>(context));
    if (!timeline().may_free(block->history) && std::uncaught_exceptions() == 0) {
      std::cerr
          << "simulated GPU: memory was freed while a stream that the allocator does not know of uses it\n";
      std::abort();
    }
    only().count(block->data, -block->bytes);
    c10::free_cpu(block->data);
  }

  static std::int64_t limit_from_environment() {
    const char* bytes = std::getenv("SIMULATED_GPU_BYTES");
    return bytes != nullptr ? std::stoll(bytes) : std::int64_t{1} << 40U;
  }

  std::int64_t held() {
    const std::scoped_lock lock(mutex_);
    return allocated_.current;
  }

  void count(void* data, std::int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    allocated_.current += bytes;
    allocated_.peak = std::max(allocated_.peak, allocated_.current);
    reserved_ = std::max(reserved_, allocated_.current);
    c10::reportMemoryUsageToProfiler(data, bytes, allocated_.current, reserved_, {c10::kCUDA, thread_gpu});
  }

  std::int64_t limit_ = limit_from_environment();
  std::mutex mutex_;
  c10::CachingAllocator::Stat allocated_;
  std::int64_t reserved_ = 0;
};

class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& only() {
    static auto* const allocator = new PinnedAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t size) override {
    void* data = c10::alloc_cpu(size);
    const std::scoped_lock lock(mutex_);
    if (data != nullptr) blocks_.insert(data);
    return {data, data, release, c10::kCPU};
  }

  bool holds(const void* data) {
    const std::scoped_lock lock(mutex_);
    return blocks_.contains(data);
  }

  void copy_data(void* to, const void* from, std::size_t size) const override { std::memcpy(to, from, size); }

 private:
  static void release(void* data) {
    const std::scoped_lock lock(only().mutex_);
    only().blocks_.erase(data);
    c10::free_cpu(data);
  }

  std::mutex mutex_;
  std::set<const void*> blocks_;
};

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override {
    return static_cast<c10::DeviceIndex>(visible_gpus().size());
  }

  c10::Device getDevice() const override { return {c10::kCUDA, thread_gpu}; }
  void uncheckedSetDevice(c10::Device device) const noexcept override { thread_gpu = device.index(); }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() >= 0 && device.index() < deviceCount(), "CUDA error: invalid device ordinal");
    uncheckedSetDevice(device);
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }

  c10::Stream getStream(c10::Device device) const override { return stream_of(device, thread_stream); }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream_of(device, 0); }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    static std::atomic<std::size_t> taken = 0;
    return stream_of(device, 1 + (taken++ % (kStreams - 1)));
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_of(stream.device(), std::exchange(thread_stream, stream.id()));
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new Moment;
    *static_cast<Moment*>(*event) = timeline().now(stream.id());
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Moment*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    timeline().make_wait(stream.id(), *static_cast<Moment*>(event));
  }
  /// It completes nothing, or a thread that polls would hide the races of the others.
  bool queryEvent(void* /*event*/) const override { return !timeline().hangs(); }

  void synchronizeEvent(void* event) const override {
    if (timeline().wait_on_host(*static_cast<Moment*>(event))) note_synchronization("an event of this step");
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    timeline().wait_on_host(timeline().now(stream.id()));
    note_synchronization("a stream");
  }
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override {
    timeline().wait_on_host(timeline().after_all());
    note_synchronization("the device");
  }

  void recordDataPtrOnStream(const c10::DataPtr& memory, const c10::Stream& stream) const override {
    GpuAllocator::only().recordStream(memory, stream);
  }

 private:
  static c10::Stream stream_of(c10::Device device, std::size_t number) {
    return c10::Stream(c10::Stream::UNSAFE, device, static_cast<c10::StreamId>(number));
  }
};

class Hooks final : public at::CUDAHooksInterface {
 public:
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool hasCUDA() const override { return !visible_gpus().empty(); }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::only(); }
};

}  // namespace

const std::vector<std::string>& visible_gpus() {
  static const std::vector<std::string> gpus = [] {
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    std::istringstream entries(list != nullptr ? list : "0,1");
    std::vector<std::string> found;
    for (std::string entry; std::getline(entries, entry, ',');) found.push_back(entry);
    return found;
  }();
  return gpus;
}

void register_runtime() {
  at::CUDAHooksRegistry()->Register("CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); });
  c10::SetAllocator(c10::kCUDA, &GpuAllocator::only());
  static const c10::impl::DeviceGuardImplRegistrar guard(c10::kCUDA, new Guard);
}

std::size_t current_stream() { return thread_stream; }

History* history_of(const c10::DataPtr& memory) {
  auto* block = static_cast<GpuAllocator::Block*>(memory.get_context());
  return block != nullptr ? &block->history : nullptr;
}

bool is_pinned(const void* memory) { return PinnedAllocator::only().holds(memory); }

void warn_of_synchronizations() { warns = true; }

void synchronize_for(std::string_view operation) {
  timeline().wait_on_host(timeline().now(thread_stream));
  note_synchronization(operation);
}

}  // namespace shardwave::simulated
