#include "array_fuzzing.h"
#include "shardwave/dataio/arrays/torch_objects.h"

// The input is tried as a legacy .pt file, and as the pickle inside a zip, where a CRC would stop a fuzzer.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string bytes(data, data + size);
  test::read_array_file(bytes);
  try {
    const Pickle pickle(bytes, "file");
    refuse_foreign_globals(pickle, "file");
    const StorageExtents storages{{"0", Extent::plain(0, 256)}, {"1", Extent::plain(256, 3)}};
    test::read_some_arrays(*in_memory("file", std::string(259, 'x')),
                           list_torch_objects(pickle, storages, "file"));
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
