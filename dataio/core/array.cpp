#include "shardwave/dataio/core/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <new>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
};

constexpr std::array<DTypeFacts, 15> kDTypes{{{"bool", 1},
                                              {"int8", 1},
                                              {"uint8", 1},
                                              {"int16", 2},
                                              {"uint16", 2},
                                              {"int32", 4},
                                              {"uint32", 4},
                                              {"int64", 8},
                                              {"uint64", 8},
                                              {"float16", 2},
                                              {"bfloat16", 2},
                                              {"float32", 4},
                                              {"float64", 8},
                                              {"complex64", 8},
                                              {"complex128", 16}}};

}  // namespace

std::string_view name_of(DType dtype) { return kDTypes.at(static_cast<std::size_t>(dtype)).name; }

std::size_t size_of(DType dtype) { return kDTypes.at(static_cast<std::size_t>(dtype)).size; }

std::size_t array_bytes(DType dtype, const Shape& shape) {
  std::uint64_t bytes = size_of(dtype);
  for (const std::int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, length, &bytes) || bytes > kMaxArrayBytes) {
      throw DataError({},
                      fmt::format("an array of {} ({}) is beyond the limit of {} GiB", name_of(dtype),
                                  fmt::join(shape, ", "), kMaxArrayBytes >> 30U),
                      "use smaller pieces");
    }
  }
  return bytes;
}

std::shared_ptr<std::byte> allocate_bytes(std::size_t size) {
  constexpr std::align_val_t kAlignment{64};
  return {static_cast<std::byte*>(::operator new(size, kAlignment)),
          [](std::byte* memory) { ::operator delete(memory, kAlignment); }};
}

Array::Array(DType dtype, Shape shape) : Array(dtype, std::move(shape), nullptr) {
  memory_ = allocate_bytes(size_bytes_);
}

Array::Array(DType dtype, Shape shape, std::shared_ptr<std::byte> memory)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_bytes_(array_bytes(dtype_, shape_)),
      memory_(std::move(memory)) {}

}  // namespace shardwave
