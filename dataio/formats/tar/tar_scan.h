#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/formats/tar/member_columns.h"
#include "shardwave/dataio/formats/tar/samples.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// All that indexing learns from one tar.
struct TarScan {
  GroupedMembers grouped;
  std::vector<FieldSummary> fields;
  /// The faults of samples whose fields cannot be read.
  TarOddity bad_fields;
  /// Of the members' names and places, and of the bytes that make the fields.
  std::uint64_t identity = 0;
};

template <class Scan>
auto oddities_of(Scan& scan) {
  return std::array{&scan.grouped.apart, &scan.grouped.repeated, &scan.grouped.without_suffix,
                    &scan.bad_fields};
}

/// Reads the headers, and the members that hold fields. Throws DataError like list_tar.
TarScan scan_tar(const ByteSource& tar, MemberKeys keys = MemberKeys::kToFirstDot);

/// For the journal.
std::string pack_tar_scan(const TarScan& scan);
TarScan unpack_tar_scan(std::string_view packed);

/// What an index of tars keeps about its rows as a whole.
struct TarSummary {
  std::vector<FieldSummary> fields;
  std::vector<MemberColumn> columns;
  /// They are given at every opening, not only at the first.
  std::vector<std::string> warnings;

  Json stored() const;
  static TarSummary from(const Json& stored);
};

}  // namespace shardwave
