#include "shardwave/dataio/arrays/array_entry.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// The bytes from the first value to the end of the last. Empty if the strides make no sense.
std::optional<std::uint64_t> span_bytes(const ArrayEntry& stored) {
  if (stored.strides.size() != stored.shape.size()) return std::nullopt;
  if (std::ranges::find(stored.shape, 0) != stored.shape.end()) return 0;
  std::uint64_t span = 1;
  for (std::size_t axis = 0; axis < stored.shape.size(); ++axis) {
    std::uint64_t reach = 0;
    if (__builtin_mul_overflow(stored.shape[axis] - 1, stored.strides[axis], &reach) ||
        __builtin_add_overflow(span, reach, &span)) {
      return std::nullopt;
    }
  }
  return __builtin_mul_overflow(span, size_of(stored.dtype), &span) ? std::nullopt : std::optional(span);
}

/// Steps are in bytes.
struct Axis {
  std::size_t length = 1;
  std::size_t from_step = 0;
  std::size_t to_step = 0;
};

/// The axes that are longer than 1, in the order in which to walk them. The last two are the ones along
/// which the source and the result lie closest together.
std::vector<Axis> walking_order(const ArrayEntry& stored) {
  const Shape dense = dense_strides(stored.shape, false);
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < stored.shape.size(); ++i) {
    if (stored.shape[i] == 1) continue;
    axes.push_back({.length = static_cast<std::size_t>(stored.shape[i]),
                    .from_step = static_cast<std::size_t>(stored.strides[i]) * size_of(stored.dtype),
                    .to_step = static_cast<std::size_t>(dense[i]) * size_of(stored.dtype)});
  }
  while (axes.size() < 2) axes.insert(axes.begin(), Axis{});
  std::ranges::sort(axes.begin(), axes.end() - 1, std::greater(), &Axis::from_step);
  return axes;
}

template <std::size_t ValueBytes>
void gather(const std::byte* from, std::byte* to, std::span<const Axis> axes) {
  const Axis outer = axes[0];
  if (axes.size() > 2) {
    for (std::size_t i = 0; i < outer.length; ++i)
      gather<ValueBytes>(from + (i * outer.from_step), to + (i * outer.to_step), axes.subspan(1));
    return;
  }
  // Narrow strips keep the lines of a transposed source in the processor's cache.
  constexpr std::size_t kStrip = 32;
  const Axis inner = axes[1];
  for (std::size_t first = 0; first < inner.length; first += kStrip) {
    const std::size_t end = std::min(inner.length, first + kStrip);
    for (std::size_t i = 0; i < outer.length; ++i) {
      for (std::size_t j = first; j < end; ++j) {
        std::memcpy(to + (i * outer.to_step) + (j * ValueBytes),
                    from + (i * outer.from_step) + (j * inner.from_step), ValueBytes);
      }
    }
  }
}

Array gathered(const std::byte* from, const ArrayEntry& stored, std::span<const Axis> axes) {
  const std::size_t bytes = size_of(stored.dtype);
  const auto copy = bytes == 1   ? gather<1>
                    : bytes == 2 ? gather<2>
                    : bytes == 4 ? gather<4>
                    : bytes == 8 ? gather<8>
                                 : gather<16>;
  Array array(stored.dtype, stored.shape);
  copy(from, array.bytes().data(), axes);
  return array;
}

/// Memory that starts with the first value, and is aligned as that of an Array.
std::shared_ptr<std::byte> read_span(const ByteSource& file, const ArrayEntry& stored) {
  const Extent& extent = stored.extent;
  const std::uint64_t span = span_bytes(stored).value();
  // A CRC covers a whole storage. Checking it for each small view of a large one would take quadratic time.
  const bool worth_checking =
      extent.has_crc != 0 && extent.size - span <= std::max<std::uint64_t>(span, 1U << 20U);
  if (extent.deflated == 0 && !worth_checking) {
    std::shared_ptr<std::byte> memory = allocate_bytes(span);
    file.read(extent.offset + stored.offset, {memory.get(), span});
    return memory;
  }
  const std::size_t padding = -stored.offset % 64;
  std::shared_ptr<std::byte> memory = allocate_bytes(padding + extent.size);
  std::byte* const start = memory.get() + padding;
  read_extent(file, extent, {start, extent.size});
  return {std::move(memory), start + stored.offset};
}

template <std::size_t WordBytes>
void reverse_words(std::span<std::byte> bytes) {
  for (std::size_t i = 0; i + WordBytes <= bytes.size(); i += WordBytes)
    std::ranges::reverse(bytes.subspan(i).template first<WordBytes>());
}

}  // namespace

Shape dense_strides(const Shape& shape, bool fortran_order) {
  Shape strides(shape.size());
  std::int64_t stride = std::ranges::find(shape, 0) == shape.end() ? 1 : 0;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = fortran_order ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

void check_layout(const ArrayEntry& stored, const std::string& file) {
  std::uint64_t bytes = 0;
  try {
    bytes = array_bytes(stored.dtype, stored.shape);
  } catch (const DataError& error) {
    throw DataError({.file = file}, error.finding(), error.remedy());
  }
  const std::optional<std::uint64_t> span = span_bytes(stored);
  if (!span ||
      (*span > 0 && (stored.offset > stored.extent.size || *span > stored.extent.size - stored.offset))) {
    throw DataError({.file = file}, "has an array that reaches outside its stored values",
                    "it is damaged, so copy or save it again");
  }
  const std::uint64_t read_bytes = stored.extent.deflated != 0 ? stored.extent.size - stored.offset : *span;
  if (bytes > std::max(*span, kMaxRepeatedBytes) || (bytes > 0 && read_bytes > kMaxArrayBytes)) {
    throw DataError(
        {.file = file},
        fmt::format("has a view that repeats values beyond {} MiB or spreads over more than {} GiB",
                    kMaxRepeatedBytes >> 20U, kMaxArrayBytes >> 30U),
        "save tensor.contiguous().clone() instead");
  }
}

Array read_array(const ByteSource& file, const ArrayEntry& stored) {
  if (stored.fault) throw DataError({.file = file.name()}, stored.fault->finding(), stored.fault->remedy());
  check_layout(stored, file.name());
  if (span_bytes(stored) == 0) return {stored.dtype, stored.shape};
  const std::shared_ptr<std::byte> memory = read_span(file, stored);
  const std::vector<Axis> axes = walking_order(stored);
  const bool dense =
      std::ranges::all_of(axes, [](const Axis& axis) { return axis.from_step == axis.to_step; });
  Array array = dense ? Array(stored.dtype, stored.shape, memory) : gathered(memory.get(), stored, axes);
  if (stored.big_endian) swap_byte_order(array.dtype(), array.bytes());
  return array;
}

Array transposed(const Array& array) {
  const Shape shape(array.shape().rbegin(), array.shape().rend());
  if (array.bytes().empty()) return {array.dtype(), shape};
  const ArrayEntry view{.dtype = array.dtype(), .shape = shape, .strides = dense_strides(shape, true)};
  return gathered(array.bytes().data(), view, walking_order(view));
}

Array reshaped(const Array& array, Shape shape) {
  if (array_bytes(array.dtype(), shape) != array.bytes().size())
    throw std::logic_error("reshaped: the number of values differs");
  return {array.dtype(), std::move(shape), {std::make_shared<Array>(array), array.bytes().data()}};
}

void swap_byte_order(DType dtype, std::span<std::byte> values) {
  const bool complex = dtype == DType::kComplex64 || dtype == DType::kComplex128;
  const std::size_t word_bytes = size_of(dtype) / (complex ? 2 : 1);
  if (word_bytes == 2) reverse_words<2>(values);
  if (word_bytes == 4) reverse_words<4>(values);
  if (word_bytes == 8) reverse_words<8>(values);
}

}  // namespace shardwave
