#include "shardwave/trainer/nn/arrays.h"

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/trainer/device/device.h"

namespace shardwave {
namespace {

// In the order of DType.
constexpr std::array kScalarTypes{at::kBool,     at::kChar,   at::kByte,  at::kShort,  at::kUInt16,
                                  at::kInt,      at::kUInt32, at::kLong,  at::kUInt64, at::kHalf,
                                  at::kBFloat16, at::kFloat,  at::kDouble};

/// Holding the array keeps its memory from the loader, so the address stays its own.
struct Upload {
  Array array;
  at::Tensor tensor;
};

/// The arrays of the latest batch that are on the GPU, since several phases and terms may ask for one.
struct Uploads {
  std::int64_t step = -1;
  std::vector<Upload> done;
};

}  // namespace

at::Tensor tensor_of(const Array& array) {
  const auto keep_alive = [array](void*) {};
  return at::from_blob(array.bytes().data(), array.shape(), keep_alive,
                       kScalarTypes.at(static_cast<std::size_t>(array.dtype())));
}

at::Tensor input(const Batch& batch, std::string_view name) {
  const Array& array = batch[name];
  if (model_device().is_cpu()) return tensor_of(array);
  static Uploads& uploads = *new Uploads;  // CUDA may be gone before a static is destroyed.
  if (std::exchange(uploads.step, batch.step) != batch.step) uploads.done.clear();
  for (const auto& [earlier, tensor] : uploads.done) {
    if (earlier.bytes().data() == array.bytes().data() && earlier.dtype() == array.dtype() &&
        earlier.shape() == array.shape())
      return tensor;
  }
  return uploads.done.emplace_back(Upload{.array = array, .tensor = to_device(tensor_of(array))}).tensor;
}

Array array_of(const at::Tensor& tensor) {
  const auto* type = std::ranges::find(kScalarTypes, tensor.scalar_type());
  TORCH_CHECK(type != kScalarTypes.end() && tensor.is_contiguous() && tensor.is_cpu(),
              "no Array can view this tensor");
  return {static_cast<DType>(type - kScalarTypes.begin()), tensor.sizes().vec(),
          std::shared_ptr<std::byte>(std::make_shared<at::Tensor>(tensor),
                                     static_cast<std::byte*>(tensor.data_ptr()))};
}

}  // namespace shardwave
