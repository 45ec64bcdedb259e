#include <cstdint>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/zips/zip_member.h"

// The input is a zip, whose first members are read.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const ByteSourcePtr zip = in_memory("zip", std::string(data, data + size));
  try {
    int left = 4;
    for (const ZipEntry& entry : read_zip_entries(*zip, read_zip_end(*zip), {0, size / 2})) {
      if (left-- == 0) break;
      check_zip_member(entry, "member");
      const ByteSourcePtr stored = part_of(zip, zip_data_offset(*zip, entry), entry.stored_size, "member");
      checksum(open_zip_member(stored, entry)->read_text(0, 1U << 21U));
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
