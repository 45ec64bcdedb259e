#pragma once

#include <string>
#include <vector>

namespace shardwave {

/// With which NVRTC compiles the kernels for an architecture such as 90.
inline std::vector<std::string> nvrtc_options(int architecture) {
  return {"--gpu-architecture=sm_" + std::to_string(architecture), "--std=c++20",
          "--device-as-default-execution-space", "--device-int128"};
}

}  // namespace shardwave
