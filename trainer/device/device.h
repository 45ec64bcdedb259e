#pragma once

#include <ATen/ATen.h>
#include <c10/core/Event.h>

#include <memory>

namespace shardwave {

/// Where the weights and batches are. The CPU, until choose_device (choice.h) takes another.
at::Device model_device();

/// Whether expect_steady_shapes (choice.h) has been called.
bool has_steady_shapes();

/// While it lives, shapes count as changing.
class ChangingShapes {
 public:
  ChangingShapes() { at::globalContext().setBenchmarkCuDNN(false); }
  ChangingShapes(const ChangingShapes&) = delete;
  ChangingShapes& operator=(const ChangingShapes&) = delete;
  ~ChangingShapes() { at::globalContext().setBenchmarkCuDNN(were_steady_); }

 private:
  bool were_steady_ = has_steady_shapes();
};

/// `tensor` on the model's device. The host does not wait for the copy, which runs beside the work that is
/// queued already, and may change `tensor` at once.
at::Tensor to_device(const at::Tensor& tensor);

/// A table that is made on the CPU, and uploaded when it is first needed on the GPU.
class Constant {
 public:
  explicit Constant(at::Tensor values) : on_host_(std::move(values)) {}

  /// With the device and type of `other`.
  at::Tensor like(const at::Tensor& other) const;
  at::IntArrayRef sizes() const { return on_host_.sizes(); }

 private:
  at::Tensor on_host_;
  mutable at::Tensor on_gpu_;
};

/// For weights that are only used, and have their values.
void move_to_device(const at::Tensor& weight);

/// Returns once the device has done all that is queued.
void wait_for_device();

/// A copy to the host, which begins once the work queued so far is done.
class Readback {
 public:
  explicit Readback(at::Tensor tensor);

  /// Waits for that copy, and for nothing that was queued after it. If a lost rank keeps the GPU from ever
  /// getting there, the Team's watchdog ends this one.
  at::Tensor values() const;

 private:
  at::Tensor values_;
  /// Null on the CPU.
  std::shared_ptr<c10::Event> arrival_;
};

}  // namespace shardwave
