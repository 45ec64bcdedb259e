#include "shardwave/sharder/same_values.h"

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/arrays/to_float32.h"

namespace shardwave {
namespace {

/// A complex number counts as its two parts.
Array real_values_of(const Array& array) {
  if (array.dtype() != DType::kComplex64 && array.dtype() != DType::kComplex128) return to_float32(array);
  const DType part = array.dtype() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  const Array parts(part, {static_cast<std::int64_t>(array.bytes().size() / size_of(part))});
  std::ranges::copy(array.bytes(), parts.bytes().begin());
  return to_float32(parts);
}

}  // namespace

bool could_be_same_values(const std::vector<Array>& first, const std::vector<Array>& second) {
  const auto have_one_form = [](const Array& one, const Array& other) {
    return one.dtype() == other.dtype() && one.shape() == other.shape();
  };
  if (!std::ranges::equal(first, second, have_one_form)) return false;
  std::size_t count = 0;
  std::size_t differing = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const Array one = real_values_of(first[i]);
    const Array other = real_values_of(second[i]);
    const std::span<const float> ones = one.values<float>();
    const std::span<const float> others = other.values<float>();
    double magnitudes = 0;
    for (const float value : ones) magnitudes += std::isfinite(value) ? std::abs(value) : 0;
    for (std::size_t k = 0; k < ones.size(); ++k)
      differing +=
          std::abs(ones[k] - others[k]) > 0.05 * magnitudes / static_cast<double>(ones.size()) ? 1 : 0;
    count += ones.size();
  }
  return 10 * differing <= count;
}

}  // namespace shardwave
