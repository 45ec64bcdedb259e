#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace shardwave {

struct PictureSize {
  std::size_t width = 1024;
  std::size_t height = 256;
};

/// A PNG of `values`, which are in lines from the bottom. It has a palette, so that the levels can be read
/// back: 0 for `dark` to 254 for `bright`, and 255 for what is not finite.
std::string painted(const std::vector<double>& values, const PictureSize& size, double dark, double bright);

}  // namespace shardwave
