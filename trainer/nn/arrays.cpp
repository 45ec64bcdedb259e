#include "shardwave/trainer/nn/arrays.h"

#include <algorithm>
#include <array>

namespace shardwave {
namespace {

// In the order of DType.
constexpr std::array kScalarTypes{at::kBool,     at::kChar,   at::kByte,  at::kShort,  at::kUInt16,
                                  at::kInt,      at::kUInt32, at::kLong,  at::kUInt64, at::kHalf,
                                  at::kBFloat16, at::kFloat,  at::kDouble};

}  // namespace

at::Tensor tensor_of(const Array& array) {
  const auto keep_alive = [array](void*) {};
  return at::from_blob(array.bytes().data(), array.shape(), keep_alive,
                       kScalarTypes.at(static_cast<std::size_t>(array.dtype())));
}

at::Tensor input(const Batch& batch, std::string_view name) { return tensor_of(batch[name]); }

Array array_of(const at::Tensor& tensor) {
  const auto* type = std::ranges::find(kScalarTypes, tensor.scalar_type());
  TORCH_CHECK(type != kScalarTypes.end() && tensor.is_contiguous() && tensor.is_cpu(),
              "no Array can view this tensor");
  return {static_cast<DType>(type - kScalarTypes.begin()), tensor.sizes().vec(),
          std::shared_ptr<std::byte>(std::make_shared<at::Tensor>(tensor),
                                     static_cast<std::byte*>(tensor.data_ptr()))};
}

}  // namespace shardwave
