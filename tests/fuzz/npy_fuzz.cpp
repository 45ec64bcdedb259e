#include "array_fuzzing.h"

// The input is a .npy file after its magic.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  shardwave::test::read_array_file("\x93NUMPY" + std::string(data, data + size));
  return 0;
}
