#pragma once

#include <string>
#include <vector>

namespace shardwave {

struct LibraryVersion {
  std::string name;
  std::string version;
};

/// The libraries that read data. Those that can tell give the version that is loaded, and the others the one
/// that this was built with.
std::vector<LibraryVersion> library_versions();

/// The instruction set that was chosen for this CPU, such as "AVX2".
std::string simd_in_use();

}  // namespace shardwave
