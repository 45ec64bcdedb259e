#pragma once

#include <cmath>

#include "shardwave/trainer/device/kernels/values.h"

namespace shardwave::kernels {

/// One update of schedule-free AdamW, for several float32 tensors.
struct ScheduleFreeUpdate {
  static constexpr const char* kName = "shardwave_schedule_free_update";
  /// A kernel's arguments may take 4 kB.
  static constexpr int kMostTensors = 64;

  struct Tensor {
    float* y;
    float* z;
    float* mean_square;
    const float* gradient;
    std::int64_t values;
    /// The first thread of the next tensor.
    std::int64_t end_thread;
  };

  struct Factors {
    float beta2;
    /// 1 - beta2, which would lose digits if it were computed from a float.
    float new_share;
    float correction;
    float eps;
    float weight_decay;
    float towards_z;
    float y_rate;
    float z_rate;
    /// Then z begins as y.
    bool is_first;
  };

  Factors factors;
  /// As in Optimizer::update. The first may be null.
  const float* divisor;
  const float* skips;
  int count;
  Tensor tensors[kMostTensors];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array.

  std::int64_t threads() const { return count == 0 ? 0 : tensors[count - 1].end_thread; }

  void add(Tensor tensor) {
    tensor.end_thread = threads() + Rows{1, tensor.values}.threads();
    tensors[count++] = tensor;
  }

  void operator()(std::int64_t thread) const {
    if (*skips != 0) return;
    const int place = tensor_of(thread);
    const Tensor& tensor = tensors[place];
    const Stripe stripe{0, thread - (place == 0 ? 0 : tensors[place - 1].end_thread),
                        Rows{1, tensor.values}.threads(), tensor.values};
    const float by = divisor != nullptr ? *divisor : 1;
    const Loaded<Float32> y(tensor.y, stripe);
    const Loaded<Float32> z(factors.is_first ? tensor.y : tensor.z, stripe);
    const Loaded<Float32> mean_squares(tensor.mean_square, stripe);
    const Loaded<Float32> gradients(tensor.gradient, stripe);
    stripe.for_each([&](int i, std::int64_t column) {
      const float gradient = gradients[i] / by;
      const float mean_square = (factors.beta2 * mean_squares[i]) + (factors.new_share * gradient * gradient);
      const float direction = (gradient / (std::sqrt(mean_square / factors.correction) + factors.eps)) +
                              (factors.weight_decay * y[i]);
      tensor.mean_square[column] = mean_square;
      tensor.y[column] = y[i] + (factors.towards_z * (z[i] - y[i])) + (factors.y_rate * direction);
      tensor.z[column] = z[i] - (factors.z_rate * direction);
    });
  }

  int tensor_of(std::int64_t thread) const {
    int low = 0;
    for (int high = count - 1; low < high;) {
      const int middle = (low + high) / 2;
      if (thread < tensors[middle].end_thread) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }
};

}  // namespace shardwave::kernels
