#include <cstdint>
#include <string>

#include "shardwave/dataio/arrays/lilcom.h"
#include "shardwave/dataio/core/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string code(data, data + size);
  try {
    const Shape shape = lilcom_shape(code, "code");
    // Large arrays of zeros are allowed, and would only slow the search.
    if (array_bytes(DType::kFloat32, shape) > 1U << 20U) return 0;
    if (decompress_lilcom(code, "code").shape() != shape) __builtin_trap();
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
