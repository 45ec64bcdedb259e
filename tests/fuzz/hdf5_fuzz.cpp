#include <algorithm>
#include <cstdint>

#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/formats/hdf5/chunk_filters.h"
#include "shardwave/dataio/formats/hdf5/trace_name.h"

namespace shardwave {
namespace {

/// Five bytes choose the filters, the type and the size, and the rest is the chunk.
void decode(std::span<const std::uint8_t> input) {
  if (input.size() < 5) return;
  ArrayEncoding encoding{.dtype = static_cast<DType>(input[2] % 15)};
  for (std::size_t i = 0; i < encoding.filters.size(); ++i)
    encoding.filters[i] = static_cast<ChunkFilter>(((input[i / 2] >> (4 * (i % 2))) & 15U) % 5);
  const Bytes stored = std::as_bytes(input.subspan(5));
  const Array chunk(DType::kUInt8, {std::ssize(stored)});
  std::ranges::copy(stored, chunk.bytes().begin());
  const std::size_t size = (input[4] + 1U) * size_of(encoding.dtype);
  if (decode_chunk(chunk, encoding, input[3], size).bytes().size() != size) __builtin_trap();
}

void parse(std::string_view text) {
  if (const std::optional<Rate> rate = parse_rate(text); rate && (rate->frames < 1 || rate->seconds < 1))
    __builtin_trap();
  const Shape shape{7, 3, 6000};
  const Box box = part_of_trace(text, shape).box;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (box.start.at(axis) < 0 || box.count.at(axis) < 0 || box.start[axis] + box.count[axis] > shape[axis])
      __builtin_trap();
  }
}

}  // namespace
}  // namespace shardwave

// What we parse of an HDF5 source ourselves: chunks, the names of traces, and rates.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::span input(data, size);
  try {
    if (size > 0 && data[0] == 't') {
      parse(text_of(std::as_bytes(input.subspan(1))));
    } else {
      decode(input);
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
