#include "shardwave/dataio/arrays/lilcom.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// Integers whose width in bits moves by at most one from each to the next.
class LilcomIntegers {
 public:
  LilcomIntegers(std::string_view code, const std::string& file) : rest_(code), file_(&file) {
    if (bits(8) != 'L' || bits(8) != 0) refuse("it has no header of version 0");
    width_ = bits(5);
    if (width_ == 31) width_ += bits(1);
    earlier_width_ = width_;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw DataError({.file = *file_}, fmt::format("is not what lilcom writes: {}", cause),
                    "copy the file again, or compute the features anew");
  }

  std::int64_t next() {
    const std::uint32_t later_width = width_ == 0 ? width_after_zero() : changed_width();
    // A width that no neighbour forces is the value's own, so the top bit is known.
    const bool is_top_set = width_ > 0 && earlier_width_ <= width_ && later_width <= width_;
    const std::uint32_t folded = is_top_set ? bits(width_ - 1) | (1U << (width_ - 1)) : bits(width_);
    earlier_width_ = std::exchange(width_, later_width);
    const std::int64_t half = folded / 2;
    return folded % 2 == 0 ? half : -half - 1;
  }

  bool is_at_end() const { return rest_.empty(); }

 private:
  std::uint32_t bits(std::uint32_t count) {
    for (; held_ < count; held_ += 8, rest_.remove_prefix(1)) {
      if (rest_.empty()) refuse("it ends too soon");
      window_ |= std::uint64_t{static_cast<unsigned char>(rest_.front())} << held_;
    }
    held_ -= count;
    return static_cast<std::uint32_t>(std::exchange(window_, window_ >> count) &
                                      ((std::uint64_t{1} << count) - 1));
  }

  std::uint32_t changed_width() {
    if (bits(1) == 0) return width_;
    if (bits(1) == 0) return width_ - 1;
    if (width_ == 32) refuse("a value is too wide");
    return width_ + 1;
  }

  /// A run of values without bits starts with its length, in Elias's gamma code.
  std::uint32_t width_after_zero() {
    if (zeros_left_ == 0) {
      std::uint32_t digits = 0;
      while (bits(1) == 0) {
        if (++digits > 31) refuse("a run of zeros is too long");
      }
      zeros_left_ = (1U << digits) + bits(digits);
    }
    return --zeros_left_ == 0 ? 1 : 0;
  }

  std::string_view rest_;
  const std::string* file_;
  std::uint64_t window_ = 0;
  std::uint32_t held_ = 0;
  std::uint32_t width_ = 0;
  std::uint32_t earlier_width_ = 0;
  std::uint32_t zeros_left_ = 0;
};

struct LilcomHeader {
  Shape shape;
  float step = 0;
  /// For each axis, the share of the value before that predicts a value.
  std::vector<float> weights;
};

LilcomHeader take_lilcom_header(LilcomIntegers& integers) {
  const auto within = [&](std::int64_t least, std::int64_t most, const char* cause) {
    const std::int64_t value = integers.next();
    if (value < least || value > most) integers.refuse(cause);
    return value;
  };
  const std::int64_t axes = within(1, 16, "the number of axes is out of range");
  LilcomHeader header{.step =
                          std::ldexp(1.0F, static_cast<int>(within(-20, 20, "the step is out of range")))};
  auto room = static_cast<std::int64_t>(kMaxLilcomValues);
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    header.shape.push_back(within(1, room, "the array is empty, or beyond the limit of 2^28 values"));
    room /= header.shape.back();
    header.weights.push_back(static_cast<float>(within(-256, 256, "a weight is out of range")) / 256);
  }
  return header;
}

/// Rounded by itself, as in lilcom: a fused multiply-add would give other bits.
float rounded_product(float one, float other) {
  const volatile float product = one * other;
  return product;
}

}  // namespace

Shape lilcom_shape(std::string_view head, const std::string& file) {
  LilcomIntegers integers(head, file);
  return take_lilcom_header(integers).shape;
}

Array decompress_lilcom(std::string_view code, const std::string& file) {
  LilcomIntegers integers(code, file);
  const auto [shape, step, weights] = take_lilcom_header(integers);
  Array array(DType::kFloat32, shape);
  const std::span<float> values = array.values<float>();
  const auto line = static_cast<std::size_t>(shape.back());
  std::vector<std::pair<std::size_t, float>> neighbours;
  for (std::size_t first = 0; first < values.size(); first += line) {
    neighbours.clear();
    std::size_t stride = values.size();
    for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) {
      const auto length = static_cast<std::size_t>(shape[axis]);
      stride /= length;
      if (weights[axis] != 0 && first / stride % length != 0) neighbours.emplace_back(stride, weights[axis]);
    }
    float predicted = 0;
    for (std::size_t at = first; at < first + line; ++at) {
      for (const auto& [back, weight] : neighbours) predicted += rounded_product(values[at - back], weight);
      values[at] = predicted + (static_cast<float>(integers.next()) * step);
      predicted = rounded_product(values[at], weights.back());
    }
  }
  if (!integers.is_at_end()) integers.refuse("bytes follow its end");
  return array;
}

}  // namespace shardwave
