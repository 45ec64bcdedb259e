#include "shardwave/dataio/core/human.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/json.h"

namespace shardwave {

std::string human_seconds(double seconds) {
  if (seconds < 100) return fmt::format("{:.3g} s", seconds);
  if (seconds < 3600) return fmt::format("{:.1f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string human_shape(const Json& shape) {
  if (shape.is_null()) return "of varying shape";
  std::string text;
  for (const Json& length : shape)
    text += (text.empty() ? "" : ", ") + (length.is_null() ? "*" : to_text(length));
  return "(" + text + ")";
}

}  // namespace shardwave
