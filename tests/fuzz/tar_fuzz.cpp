#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "shardwave/dataio/formats/tar/member_columns.h"
#include "shardwave/dataio/formats/tar/tar_scan.h"

namespace {

/// A block whose checksum field starts with a zero gets the right checksum, since no fuzzer would find it.
std::string with_checksums(std::string tar) {
  for (std::size_t block = 0; block + 512 <= tar.size(); block += 512) {
    if (tar[block + 148] != '0') continue;
    tar.replace(block + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (std::size_t i = 0; i < 512; ++i) sum += static_cast<unsigned char>(tar[block + i]);
    tar.replace(block + 148, 7, fmt::format("{:07o}", sum));
  }
  return tar;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  try {
    const TarScan scan = scan_tar(*in_memory("a.tar", with_checksums({data, data + size})));
    const std::string packed = pack_tar_scan(scan);
    if (pack_tar_scan(unpack_tar_scan(packed)) != packed) __builtin_trap();
    MemberCensus census;
    for (const TarSample& sample : scan.grouped.samples) {
      census.add(sample);
      for (const TarMember& member : sample) {
        if (member.offset > size || member.size > size - member.offset) __builtin_trap();
      }
    }
    const std::vector<MemberColumn> columns = census.columns();
    for (const MemberColumn& column : columns)
      member_in(column, columns, scan.grouped.samples.at(column.first_sample), "a.tar");
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
