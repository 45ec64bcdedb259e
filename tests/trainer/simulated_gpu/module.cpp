// Stands in for shardwave-cuda.so, where SHARDWAVE_GPU_MODULE names it.
#include <c10/core/StreamGuard.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <csignal>
#include <cstdlib>

#include "runtime.h"
#include "shardwave/trainer/device/gpu.h"

namespace shardwave::simulated {
namespace {

using Gloo = c10d::ProcessGroupGloo;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;
using Tensors = std::vector<at::Tensor>;

/// SIMULATED_GPU_FAULT is `die`, `freeze` or `hang`, and strikes in the tenth collective.
void suffer_any_fault() {
  static int collectives = 0;
  const char* named = std::getenv("SIMULATED_GPU_FAULT");
  if (++collectives != 10 || named == nullptr) return;
  const std::string_view fault = named;
  if (fault == "hang") {
    timeline().hang();
  } else {
    static_cast<void>(std::raise(fault == "die" ? SIGKILL : SIGSTOP));
  }
}

/// Like NCCL's, it makes the stream wait and not the host, and keeps its tensors until then.
class Collective final : public c10d::Work {
 public:
  /// On the collective's stream.
  explicit Collective(Tensors tensors)
      : tensors_(std::move(tensors)),
        end_(timeline().now(current_stream())),
        future_(c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(),
                                                         std::vector{tensors_.front().device()})) {
    future_->markCompleted(Tensors{tensors_.front()});
  }

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    timeline().make_wait(current_stream(), end_);
    return true;
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override { return future_; }

 private:
  /// The result comes first.
  Tensors tensors_;
  Moment end_;
  c10::intrusive_ptr<c10::ivalue::Future> future_;
};

/// Works on a stream of its own, and hangs the GPU when a rank is lost.
class Nccl final : public c10d::Backend {
 public:
  explicit Nccl(c10::intrusive_ptr<c10d::Backend> gloo)
      : Backend(gloo->getRank(), gloo->getSize()),
        gloo_(std::move(gloo)),
        stream_(gpus_.getStreamFromGlobalPool(gpus_.getDevice())) {}

  // NOLINTNEXTLINE(readability-const-return-type)
  const std::string getBackendName() const override { return "nccl"; }

  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    return run(tensors.at(0), tensors.at(0), [&](at::Tensor& result, at::Tensor& /*same*/) {
      Tensors one{result};
      return gloo_->allreduce(one, options);
    });
  }

  WorkPtr _allgather_base(at::Tensor& whole, at::Tensor& shard,
                          const c10d::AllgatherOptions& options) override {
    return run(whole, shard, [&](at::Tensor& result, at::Tensor& own) {
      own = own.clone();
      return gloo_->_allgather_base(result, own, options);
    });
  }

  WorkPtr _reduce_scatter_base(at::Tensor& shard, at::Tensor& whole,
                               const c10d::ReduceScatterOptions& options) override {
    return run(shard, whole, [&](at::Tensor& result, at::Tensor& own) {
      return gloo_->_reduce_scatter_base(result, own, options);
    });
  }

 private:
  template <class Start>
  WorkPtr run(const at::Tensor& output, const at::Tensor& input, const Start& start) {
    for (const at::Tensor& tensor : {output, input}) {
      TORCH_CHECK(tensor.device() == stream_.device() && tensor.is_contiguous(),
                  "NCCL takes only contiguous tensors on its own GPU");
    }
    suffer_any_fault();
    timeline().make_wait(stream_.id(), timeline().now(current_stream()));
    const c10::StreamGuard on_its_stream(stream_);
    at::Tensor own = lend(input, false, "a collective");
    at::Tensor result = lend(output, true, "a collective");
    try {
      if (!timeline().hangs()) start(result, own)->wait();
    } catch (const std::exception&) {
      timeline().hang();
    }
    return c10::make_intrusive<Collective>(Tensors{output, input});
  }

  c10::impl::VirtualGuardImpl gpus_{at::kCUDA};
  c10::intrusive_ptr<c10d::Backend> gloo_;
  c10::Stream stream_;
};

class Module final : public GpuModule {
 public:
  int count() const override {
    TORCH_CHECK(!visible_gpus().empty(), "No CUDA GPUs are available");
    return static_cast<int>(visible_gpus().size());
  }

  std::string identity(int index) const override { return visible_gpus().at(index); }

  void warn_of_synchronizations() const override { simulated::warn_of_synchronizations(); }

  void launch(const KernelLaunch& call, int /*index*/) const override { run_own_kernel(call); }

  c10::intrusive_ptr<c10d::Backend> collectives(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                                int world_size, std::chrono::seconds timeout) const override {
    const char* interface = std::getenv("NCCL_SOCKET_IFNAME");
    TORCH_CHECK(interface != nullptr && std::string_view(interface) == "=lo",
                "the simulated NCCL serves one machine, and must be told to stay on loopback");
    const auto options = Gloo::Options::create(timeout);
    options->devices.push_back(Gloo::createDeviceForHostname("127.0.0.1"));
    return c10::make_intrusive<Nccl>(c10::make_intrusive<Gloo>(store, rank, world_size, options));
  }
};

/// On loading, as LibTorch's own CUDA library does it.
[[gnu::constructor]] void install() {
  register_runtime();
  register_kernels();
}

}  // namespace
}  // namespace shardwave::simulated

const shardwave::GpuModule* shardwave_gpu_module() {
  static const shardwave::simulated::Module module;
  return &module;
}
