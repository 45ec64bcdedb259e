#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "shardwave/inspect/advice/parts.h"
#include "shardwave/inspect/rows/row_reading.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kProbeBytes = 1U << 17U;

/// The file's first values, if it held that type.
std::vector<double> first_values(const ByteSource& file, DType dtype) {
  const Array array(dtype, {static_cast<std::int64_t>(std::min(file.size(), kProbeBytes) / size_of(dtype))});
  file.read(0, array.bytes());
  std::vector<double> values;
  for_each_piece(array, [&](std::span<const double> piece, std::size_t) {
    values.insert(values.end(), piece.begin(), piece.end());
  });
  return values;
}

/// Whether nearly all values that are not 0 lie between those magnitudes. Real latents have the odd NaN.
bool is_plausible(const ByteSource& file, DType dtype, double least, double most) {
  if (file.size() % size_of(dtype) != 0) return false;
  std::size_t odd = 0;
  std::size_t counted = 0;
  for (const double value : first_values(file, dtype)) {
    counted += value != 0 ? 1 : 0;
    odd += value != 0 && (std::isnan(value) || std::abs(value) < least || std::abs(value) > most) ? 1 : 0;
  }
  return counted > 0 && odd * 25 <= counted;
}

/// Whether every other 16 bits are as empty as in a float32 that was widened from half precision.
bool is_widened(const ByteSource& file) {
  const std::vector<double> words = first_values(file, DType::kUInt32);
  return std::ranges::all_of(words, [](double word) { return std::fmod(word, 0x2000) == 0; });
}

/// The number of channels at which values are clearly most like those a frame before. 1 if there is none.
std::int64_t period_of(const std::vector<double>& values, std::int64_t divides) {
  const auto distance_at = [&](std::size_t lag) {
    double sum = 0;
    for (std::size_t i = lag; i < values.size(); ++i) sum += std::abs(values[i] - values[i - lag]);
    return sum / static_cast<double>(values.size() - lag);
  };
  std::int64_t best = 1;
  double best_distance = values.size() > 1 ? distance_at(1) : 0;
  for (std::int64_t lag = 2; lag <= std::min<std::int64_t>(2048, std::ssize(values) / 8); ++lag) {
    if (divides % lag != 0) continue;
    if (const double distance = distance_at(static_cast<std::size_t>(lag)); distance < 0.95 * best_distance) {
      best = lag;
      best_distance = distance;
    }
  }
  return best;
}

}  // namespace

DType guess_dtype(const ByteSource& file) {
  // Each is tried before those that its bytes could pass for.
  constexpr double kLargestToken = 1U << 18U;
  if (is_plausible(file, DType::kInt64, 1, kLargestToken)) return DType::kInt64;
  if (is_plausible(file, DType::kInt32, 1, kLargestToken)) return DType::kInt32;
  if (is_plausible(file, DType::kFloat16, 5e-4, 1e4) && !is_widened(file)) return DType::kFloat16;
  if (is_plausible(file, DType::kFloat32, 1e-7, 1e7)) return DType::kFloat32;
  if (is_plausible(file, DType::kFloat64, 1e-7, 1e7)) return DType::kFloat64;
  return file.size() % 2 == 0 ? DType::kUInt16 : DType::kUInt8;
}

Shape guess_shape(const ByteSource& file, DType dtype, std::int64_t values, const std::string& name) {
  const auto all = static_cast<std::int64_t>(file.size() / size_of(dtype));
  // The defaults of the latent-diffusion trainer, whose files these mostly are.
  const std::array<std::pair<const char*, Shape>, 3> usual{
      {{"vae", {3000, 128}}, {"semantic", {750}}, {"codec", {750, 12}}}};
  for (const auto& [word, shape] : usual) {
    const auto count = static_cast<std::int64_t>(array_bytes(DType::kUInt8, shape));
    if (values > 0 ? values == count : name.find(word) != std::string::npos && all % count == 0) return shape;
  }
  const std::int64_t row = values > 0 ? values : all;
  std::vector<double> start = first_values(file, dtype);
  std::ranges::replace_if(start, [](double value) { return !std::isfinite(value); }, 0.0);
  const std::int64_t channels = period_of(start, row);
  return channels == 1 || channels == row ? Shape{row} : Shape{row / channels, channels};
}

}  // namespace shardwave
