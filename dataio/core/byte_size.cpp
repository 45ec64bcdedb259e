#include "shardwave/dataio/core/byte_size.h"

#include <fmt/core.h>

#include <cmath>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

std::string human_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} byte{}", bytes, bytes == 1 ? "" : "s");
  double size = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  while (size >= 1000) {
    size /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.1f} {}B", size, prefixes.front());
}

std::uint64_t parse_bytes(std::string_view text, std::string_view what) {
  const std::string lower = lower_case(trimmed(text));
  std::string_view digits = lower;
  if (digits.ends_with('b')) digits.remove_suffix(1);
  const bool is_binary = digits.ends_with('i');
  if (is_binary) digits.remove_suffix(1);
  const std::size_t power = digits.empty() ? 0 : std::string_view("kmgtp").find(digits.back()) + 1;
  if (power > 0) digits.remove_suffix(1);
  const double bytes = parse_number(digits).value_or(0) * std::pow(is_binary ? 1024 : 1000, power);
  if (!(bytes >= 1 && bytes < 0x1p63) || (is_binary && power == 0)) {
    throw UsageError({}, fmt::format("{} cannot be '{}'", what, excerpt(text)),
                     "write a size like 500GB or 64MiB");
  }
  return static_cast<std::uint64_t>(std::round(bytes));
}

}  // namespace shardwave
