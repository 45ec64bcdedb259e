#include "shardwave/dataio/arrays/stretch.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "shardwave/dataio/arrays/stretch_into.h"

namespace shardwave {
namespace {

/// The runs of bytes that a stretch takes, one for each position of the axes before its own.
struct Runs {
  Runs(DType dtype, const Shape& whole, const Stretch& stretch) : shape(whole) {
    const auto axis = whole.begin() + static_cast<std::ptrdiff_t>(stretch.axis);
    const std::size_t frame_bytes = array_bytes(dtype, Shape(axis + 1, whole.end()));
    count = array_bytes(DType::kUInt8, Shape(whole.begin(), axis));
    first = static_cast<std::size_t>(stretch.first) * frame_bytes;
    size = static_cast<std::size_t>(stretch.count) * frame_bytes;
    stride = static_cast<std::size_t>(*axis) * frame_bytes;
    shape[stretch.axis] = stretch.count;
  }

  /// Below this, one read of all that lies between the runs beats a system call for each.
  bool are_far_apart() const { return count == 1 || stride - size >= 4096; }

  void copy(Bytes whole, std::span<std::byte> out) const {
    for (std::size_t run = 0; run < count; ++run)
      std::ranges::copy(whole.subspan(first + (run * stride), size), out.subspan(run * size).begin());
  }

  Shape shape;
  std::size_t count = 0;
  std::size_t first = 0;
  std::size_t size = 0;
  std::size_t stride = 0;
};

}  // namespace

Array slice(const Array& whole, const StretchOrAll& stretch) {
  if (!stretch || stretch->count == whole.shape().at(stretch->axis)) return whole;
  const Runs runs(whole.dtype(), whole.shape(), *stretch);
  Array part(whole.dtype(), runs.shape);
  runs.copy(whole.bytes(), part.bytes());
  return part;
}

Array padded(const Array& array, std::size_t axis, std::int64_t length) {
  Shape shape = array.shape();
  if (shape.at(axis) == length) return array;
  shape[axis] = length;
  const Runs runs(array.dtype(), shape, {axis, 0, array.shape()[axis]});
  Array whole(array.dtype(), shape);
  std::ranges::fill(whole.bytes(), std::byte{});
  for (std::size_t run = 0; run < runs.count; ++run) {
    std::ranges::copy(array.bytes().subspan(run * runs.size, runs.size),
                      whole.bytes().subspan(run * runs.stride).begin());
  }
  return whole;
}

void read_stretch_into(const RawArray& array, const StretchOrAll& stretch, std::span<std::byte> out) {
  const bool is_all = !stretch || stretch->count == array.shape.at(stretch->axis);
  const auto runs = is_all ? std::nullopt : std::optional(Runs(array.dtype, array.shape, *stretch));
  if (out.size() != array_bytes(array.dtype, runs ? runs->shape : array.shape))
    throw std::logic_error("read_stretch_into: the room is not of the stretch's size");
  if (!runs) {
    array.bytes->read(0, out);
  } else if (runs->are_far_apart()) {
    for (std::size_t run = 0; run < runs->count; ++run)
      array.bytes->read(runs->first + (run * runs->stride), out.subspan(run * runs->size, runs->size));
  } else {
    const Array whole(array.dtype, array.shape);
    array.bytes->read(0, whole.bytes());
    runs->copy(whole.bytes(), out);
  }
}

Array RawArray::read(const StretchOrAll& stretch) const {
  Shape wanted = shape;
  if (stretch) wanted.at(stretch->axis) = stretch->count;
  Array part(dtype, std::move(wanted));
  read_stretch_into(*this, stretch, part.bytes());
  return part;
}

void RawArray::will_read(const StretchOrAll& stretch) const {
  if (const auto runs = stretch ? std::optional(Runs(dtype, shape, *stretch)) : std::nullopt;
      runs && runs->are_far_apart()) {
    for (std::size_t run = 0; run < runs->count; ++run)
      bytes->will_read(runs->first + (run * runs->stride), runs->size);
  } else {
    bytes->will_read(0, bytes->size());
  }
}

}  // namespace shardwave
