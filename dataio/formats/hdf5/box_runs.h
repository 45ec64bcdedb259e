#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "shardwave/dataio/formats/hdf5/hdf5_array.h"

namespace shardwave {

using Lengths = std::span<const std::int64_t>;

/// What a chunk and a box have in common.
struct Overlap {
  Shape count;
  Shape start_in_chunk;
  Shape start_in_box;
};

/// Calls `visit(number, overlap)` for each chunk of an array that `box`, which is not empty, touches.
template <class Visit>
void for_each_overlap(Lengths shape, Lengths chunk_shape, const Box& box, const Visit& visit) {
  Overlap overlap{box.count, box.count, box.count};
  const auto descend = [&](const auto& deeper, std::size_t axis, std::uint64_t number) -> void {
    if (axis == shape.size()) {
      visit(number, overlap);
      return;
    }
    const std::int64_t step = chunk_shape[axis];
    const std::int64_t end = box.start[axis] + box.count[axis];
    for (std::int64_t at = box.start[axis]; at < end; at += overlap.count[axis]) {
      overlap.start_in_chunk[axis] = at % step;
      overlap.start_in_box[axis] = at - box.start[axis];
      overlap.count[axis] = std::min(end - at, step - (at % step));
      deeper(deeper, axis + 1, (number * ((shape[axis] + step - 1) / step)) + (at / step));
    }
  };
  descend(descend, 0, 0);
}

/// An overlap as the fewest runs of bytes that are unbroken in both the chunk and the box. Its arguments
/// outlive it.
class BoxRuns {
 public:
  BoxRuns(const Overlap& overlap, Lengths chunk_shape, Lengths box_shape, std::uint64_t value_bytes)
      : overlap_(overlap),
        chunk_shape_(chunk_shape),
        box_shape_(box_shape),
        run_axis_(box_shape.size() - 1),
        step_bytes_(value_bytes) {
    const Shape& count = overlap.count;
    while (run_axis_ > 0 && count[run_axis_] == chunk_shape[run_axis_] &&
           count[run_axis_] == box_shape[run_axis_])
      step_bytes_ *= count[run_axis_--];
    std::uint64_t last = 0;
    for (std::size_t axis = 0; axis <= run_axis_; ++axis) {
      first_byte_ = (first_byte_ * chunk_shape[axis]) + (overlap.start_in_chunk[axis] * step_bytes_);
      last = (last * chunk_shape[axis]) + count[axis] - 1;
    }
    span_bytes_ = (last + 1) * step_bytes_;
  }

  std::uint64_t run_bytes() const { return overlap_.count[run_axis_] * step_bytes_; }
  /// In the chunk, from the start of the first run to the end of the last.
  std::uint64_t first_byte() const { return first_byte_; }
  std::uint64_t span_bytes() const { return span_bytes_; }

  /// Calls `visit(offset in the chunk, offset in the box)` for each run.
  template <class Visit>
  void for_each(const Visit& visit, std::size_t axis = 0, std::uint64_t from = 0,
                std::uint64_t to = 0) const {
    from = (from * chunk_shape_[axis]) + overlap_.start_in_chunk[axis];
    to = (to * box_shape_[axis]) + overlap_.start_in_box[axis];
    if (axis == run_axis_) {
      visit(from * step_bytes_, to * step_bytes_);
      return;
    }
    for (std::int64_t i = 0; i < overlap_.count[axis]; ++i) for_each(visit, axis + 1, from + i, to + i);
  }

 private:
  const Overlap& overlap_;
  Lengths chunk_shape_;
  Lengths box_shape_;
  /// A run is a range of this axis, with all of the later ones.
  std::size_t run_axis_;
  std::uint64_t step_bytes_;
  std::uint64_t first_byte_ = 0;
  std::uint64_t span_bytes_ = 0;
};

}  // namespace shardwave
