#include "array_fuzzing.h"

// The input is a .npz or .pt file after the "PK" with which a zip starts.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  shardwave::test::read_array_file("PK" + std::string(data, data + size));
  return 0;
}
