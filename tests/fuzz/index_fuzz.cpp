#include <algorithm>
#include <cstdint>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/index/index.h"

// The input is an index without its footer, after one byte that gives the size of the directory. A footer
// with the right checksum is added, since no fuzzer would find one.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  if (size < 1) return 0;
  const Bytes body = std::as_bytes(std::span(data, size)).subspan(1);
  IndexFooter footer{.directory_bytes = data[0]};
  if (footer.directory_bytes <= body.size())
    footer.directory_checksum = checksum(body.last(footer.directory_bytes));
  std::vector<std::byte> file(body.size() + sizeof footer);
  std::ranges::copy(record_bytes(footer), std::ranges::copy(body, file.begin()).out);
  try {
    const Index index(file, "index");
    const auto refs = index.records<TextRef>("files");
    for (std::uint64_t i = 0; i <= refs.size(); ++i) checksum(refs[i].in(index.records<char>("text")));
  } catch (const DataError&) {
    return 0;
  }
  __builtin_trap();  // The last position lies past the end, and must have been refused.
}
