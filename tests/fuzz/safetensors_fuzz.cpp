#include <cstdint>
#include <fstream>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/launchers/process.h"
#include "shardwave/trainer/checkpoint/safetensors.h"

// The input is the header, and 64 bytes of values follow it. The file is read alone, and as two parts.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const File memory = memory_file();
  const std::string path = path_of(memory.descriptor());
  const std::uint64_t header_bytes = size;
  std::ofstream(path, std::ios::binary)
      << text_of(record_bytes(header_bytes)) << std::string(data, data + size) << std::string(64, 'x');
  try {
    const auto read_all = [](const SafetensorsFile& file) {
      for (const std::string& name : file.names()) file.read(name);
    };
    read_all(SafetensorsFile(path));
    read_all(SafetensorsFile::joined({path, path}));
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
