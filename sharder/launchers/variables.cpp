#include "shardwave/sharder/launchers/variables.h"

#include <fmt/core.h>

#include <charconv>
#include <string_view>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

std::optional<int> number_from_environment(const char* name, int least) {
  const std::string set = text_from_environment(name);
  const std::string_view text = set;
  if (text.empty()) return std::nullopt;
  int value = 0;
  const auto [end, code] = std::from_chars(text.begin(), text.end(), value);
  if (code != std::errc() || end != text.end() || value < least) {
    throw UsageError({}, fmt::format("the environment variable {} is '{}'", name, text),
                     fmt::format("set it to a whole number from {}, or unset it", least));
  }
  return value;
}

}  // namespace shardwave
