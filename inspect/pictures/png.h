#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardwave {

/// Levels from dark to bright, in lines from the top.
struct Picture {
  static constexpr std::uint8_t kBrightest = 254;
  /// Green, which the scale lacks.
  static constexpr std::uint8_t kNotFinite = 255;

  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<std::uint8_t> levels = std::vector<std::uint8_t>(width * height);
};

/// With a palette, so that the levels can be read back.
std::string encode_png(const Picture& picture);

}  // namespace shardwave
