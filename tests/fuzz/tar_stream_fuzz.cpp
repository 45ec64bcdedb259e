#include <array>
#include <cstdint>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/formats/tar/tar_stream.h"

// The input is a tar, plain or gzipped.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  try {
    TarStream tar(in_memory("tar", std::string(data, data + size)));
    std::array<std::byte, 100> start{};
    for (auto member = tar.next(); member; member = tar.next()) {
      if (tar.read(start) > member->size) __builtin_trap();
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
