#include "shardwave/trainer/device/launch.h"

#include <ATen/record_function.h>

#include "shardwave/trainer/device/device.h"

namespace shardwave {

bool suits_gpu_kernels(const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  return tensor.is_cuda() && (type == at::kFloat || type == at::kBFloat16 || type == at::kHalf) &&
         !tensor._fw_grad(/*level=*/0).defined();
}

kernels::Element element_of(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kFloat) return kernels::Element::kFloat32;
  return tensor.scalar_type() == at::kHalf ? kernels::Element::kFloat16 : kernels::Element::kBFloat16;
}

void launch(const KernelLaunch& call) {
  for (const std::span<const at::Tensor> tensors : {call.reads, call.writes}) {
    for (const at::Tensor& tensor : tensors)
      TORCH_CHECK(tensor.device() == model_device() && tensor.is_contiguous(), call.name,
                  " takes only contiguous tensors on the model's GPU");
  }
  if (call.threads == 0) return;
  RECORD_FUNCTION(call.name, std::vector<c10::IValue>());
  gpu_module().launch(call, model_device().index());
}

}  // namespace shardwave
