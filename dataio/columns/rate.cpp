#include "shardwave/dataio/columns/rate.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

std::optional<Rate> rate_from_hz(double hz) {
  if (!(hz >= 1e-6 && hz <= kMaxSampleRateHz)) return std::nullopt;
  // The convergents of its continued fraction, which are in lowest terms.
  Rate earlier{.frames = 1, .seconds = 0};
  Rate rate{.frames = static_cast<std::int64_t>(hz), .seconds = 1};
  for (long double rest = hz; std::abs(rate.hz() - hz) > 1e-12 * hz;) {
    rest = 1 / (rest - std::floor(rest));
    const auto term = static_cast<std::int64_t>(rest);
    earlier = std::exchange(rate, {.frames = (term * rate.frames) + earlier.frames,
                                   .seconds = (term * rate.seconds) + earlier.seconds});
  }
  return rate;
}

std::optional<Rate> parse_rate(std::string_view text) {
  const std::size_t slash = text.find('/');
  const double frames = parse_number(text.substr(0, slash)).value_or(0);
  const double seconds =
      slash == std::string_view::npos ? 1 : parse_number(text.substr(slash + 1)).value_or(0);
  const std::optional<Rate> nearest = seconds > 0 ? rate_from_hz(frames / seconds) : std::nullopt;
  const auto is_whole = [](double number) { return number < 0x1p53 && number == std::floor(number); };
  if (!nearest || !is_whole(frames) || !is_whole(seconds)) return nearest;
  const Rate exact{.frames = static_cast<std::int64_t>(frames),
                   .seconds = static_cast<std::int64_t>(seconds)};
  const std::int64_t divisor = std::gcd(exact.frames, exact.seconds);
  return Rate{.frames = exact.frames / divisor, .seconds = exact.seconds / divisor};
}

}  // namespace shardwave
