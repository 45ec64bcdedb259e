#include "shardwave/dataio/columnar/values/scalar.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>
#include <string>

#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::columnar {
namespace {

constexpr std::int64_t kSecondsInDay = 86'400;

double from_half(std::uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000U) != 0 ? -size : size;
}

double float_in(std::string_view stored) {
  const std::uint64_t bits = little_endian(stored);
  if (stored.size() == 2) return from_half(bits);
  return stored.size() == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                            : std::bit_cast<double>(bits);
}

Json decimal_in(std::string big_endian, int scale) {
  long double whole = !big_endian.empty() && (big_endian.front() & 0x80) != 0 ? -1 : 0;
  for (const char byte : big_endian) whole = (whole * 256) + static_cast<unsigned char>(byte);
  if (scale == 0 && std::abs(whole) < 9e18L) return static_cast<std::int64_t>(whole);
  return static_cast<double>(whole / std::pow(10.0L, scale));
}

/// Days beyond the calendar stay a number.
std::string date_of(std::int64_t days) {
  constexpr std::int64_t kMostDays = 10'000'000;
  if (days < -kMostDays || days > kMostDays) return std::to_string(days);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

std::int64_t ticks_in_second(int scale) { return std::llround(std::pow(10, scale)); }

std::string time_of(std::int64_t ticks, int scale) {
  const std::int64_t seconds = ticks / ticks_in_second(scale);
  const std::int64_t rest = ticks % ticks_in_second(scale);
  return fmt::format("{:02}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     rest == 0 ? "" : fmt::format(".{:0{}}", rest, scale));
}

std::string moment_of(const Scalar& type, std::int64_t ticks) {
  const std::int64_t day = kSecondsInDay * ticks_in_second(type.scale);
  const std::int64_t in_day = ((ticks % day) + day) % day;
  std::string date = date_of((ticks / day) - (ticks % day < 0 ? 1 : 0));
  if (type.kind == Scalar::Kind::kDate) return date;
  return fmt::format("{}T{}{}", date, time_of(in_day, type.scale), type.is_utc ? "Z" : "");
}

std::string uuid_in(std::string_view stored) {
  std::string text;
  for (std::size_t i = 0; i < stored.size(); ++i)
    text += fmt::format("{}{:02x}", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                        static_cast<unsigned char>(stored[i]));
  return text;
}

}  // namespace

Json json_of(const Scalar& type, std::string_view stored) {
  using enum Scalar::Kind;
  constexpr std::int64_t kJulianDayOf1970 = 2'440'588;
  switch (type.kind) {
    case kNull:
      return nullptr;
    case kBool:
      return stored.front() != 0;
    case kInt:
      return signed_little_endian(stored);
    case kUnsigned:
      return little_endian(stored);
    case kFloat:
      return float_in(stored);
    case kUuid:
      return uuid_in(stored);
    case kDecimal:
      return decimal_in({stored.rbegin(), stored.rend()}, type.scale);
    case kBigEndianDecimal:
      return decimal_in(std::string(stored), type.scale);
    case kDate:
      return stored.size() == 4 ? date_of(signed_little_endian(stored))
                                : moment_of(type, signed_little_endian(stored));
    case kTime:
      return time_of(signed_little_endian(stored), type.scale);
    case kTimestamp:
      return moment_of(type, signed_little_endian(stored));
    case kInt96Timestamp:
      return fmt::format("{}T{}", date_of(signed_little_endian(stored.substr(8)) - kJulianDayOf1970),
                         time_of(signed_little_endian(stored.substr(0, 8)), 9));
    default:
      return valid_utf8(stored);
  }
}

std::optional<DType> dtype_for(const Scalar& type) {
  using enum DType;
  constexpr std::array kSigned{kInt8, kInt16, kInt32, kInt64};
  constexpr std::array kUnsigned{kUInt8, kUInt16, kUInt32, kUInt64};
  constexpr std::array kFloats{kFloat16, kFloat16, kFloat32, kFloat64};
  const auto rank =
      static_cast<std::size_t>(std::countr_zero(type.narrow_bytes != 0 ? type.narrow_bytes : type.bytes));
  if (type.kind == Scalar::Kind::kInt) return kSigned.at(rank);
  if (type.kind == Scalar::Kind::kUnsigned) return kUnsigned.at(rank);
  return type.kind == Scalar::Kind::kFloat ? std::optional(kFloats.at(rank)) : std::nullopt;
}

}  // namespace shardwave::columnar
