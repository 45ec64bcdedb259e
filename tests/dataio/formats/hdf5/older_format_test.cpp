#include "shardwave/dataio/formats/hdf5/older_format.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "shardwave/dataio/arrays/packed.h"

namespace shardwave {
namespace {

using namespace std::string_literals;

template <class... Fields>
std::string sealed_block(std::string bytes, Fields... fields) {
  (pack(bytes, fields), ..., pack(bytes, std::uint32_t{0}));
  OlderFormat::seal(bytes);
  return bytes;
}

std::string fixed_array_header(std::uint64_t entries, std::uint64_t address, char page_bits = 10) {
  return sealed_block("FAHD\0\1\x14"s + page_bits, entries, address);
}

std::string tree_header(std::uint16_t record_bytes, std::uint16_t depth, std::uint16_t root_records) {
  return sealed_block("BTHD\0\x0B"s, std::uint32_t{2048}, record_bytes, depth, std::uint16_t{0},
                      std::uint64_t{4096}, root_records, std::uint64_t{root_records});
}

/// The version that the library is shown of the first layout, in an object header with one for each index.
int layout_version_shown(const std::vector<std::string>& indexes) {
  std::string file;
  std::string messages;
  for (const std::string& index : indexes) {
    std::string layout = "\5\2\0\1\1\4"s + (index.starts_with("FAHD") ? "\3\x0A"s : "\5\0\x08\0\0\x64\x28"s);
    pack(layout, std::uint64_t{file.size()});
    messages += "\x08"s + static_cast<char>(layout.size()) + "\0\0"s + layout;
    file += index;
  }
  std::string header = sealed_block("OHDR\2\0"s + static_cast<char>(messages.size()) + messages);
  const std::uint64_t offset = file.size();
  file += header;
  file.resize(8192);
  OlderFormat(*in_memory("a.h5", file)).translate(0, offset, std::as_writable_bytes(std::span(header)));
  return header[11];
}

TEST(OlderFormat, LeavesArraysThatLibhdf5CannotHaveWrittenForItToRefuse) {
  EXPECT_EQ(layout_version_shown({fixed_array_header(300, 1000)}), 4);
  EXPECT_EQ(layout_version_shown({fixed_array_header(300, 1000, 0)}), 5);
  EXPECT_EQ(layout_version_shown({fixed_array_header(std::uint64_t{1} << 60U, 1000)}), 5);
}

TEST(OlderFormat, RefusesIndexesThatExceedTheFileTogether) {
  EXPECT_EQ(layout_version_shown({fixed_array_header(150, 1000), fixed_array_header(150, 5000)}), 4);
  EXPECT_THAT([] { layout_version_shown({fixed_array_header(300, 1000), fixed_array_header(300, 1001)}); },
              testing::ThrowsMessage<DataError>(testing::HasSubstr("overlap")));
}

TEST(OlderFormat, RefusesTreesOfImpossibleShapes) {
  EXPECT_EQ(layout_version_shown({tree_header(36, 0, 56)}), 4);
  for (const std::string& header :
       {tree_header(36, 0, 57), tree_header(36, 65, 1), tree_header(0, 0, 1), tree_header(3000, 0, 0)}) {
    EXPECT_THAT([&] { layout_version_shown({header}); },
                testing::ThrowsMessage<DataError>(testing::HasSubstr("impossible")));
  }
}

}  // namespace
}  // namespace shardwave
