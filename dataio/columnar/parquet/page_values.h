#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/values/blocks.h"

namespace shardwave::columnar {

/// With the numbers of parquet.thrift.
enum class Encoding : std::uint8_t {
  kPlain = 0,
  kPlainDictionary = 2,
  kRuns = 3,
  kDeltas = 5,
  kDeltaLengths = 6,
  kDeltaPrefixes = 7,
  kDictionary = 8,
  kSplitBytes = 9,
};

/// How single values are stored.
struct ValueForm {
  /// 0 if it varies.
  std::uint32_t bytes = 0;
  bool is_bool = false;
};

/// The values of a page that are not null, unless they lie in a dictionary. One thread at a time.
class PageValues {
 public:
  PageValues() = default;
  /// `encoded` outlives this object. Throws DataError.
  PageValues(Encoding encoding, ValueForm form, std::string_view encoded, std::uint64_t count);

  /// Valid until the next call. With kDeltaPrefixes, each must be asked for once, in order.
  std::string_view at(std::uint64_t position);
  /// The end of a value of varying size, as far as it lies in the encoded bytes.
  std::string_view stored_part(std::uint64_t position) const { return items_.at(position); }
  /// All values of a fixed size, end to end.
  std::string_view fixed() const { return fixed_.bytes; }

 private:
  void take_bools(Encoding encoding, std::string_view encoded);
  void take_fixed(Encoding encoding, std::string_view encoded);
  void take_varying(Encoding encoding, std::string_view encoded);

  ValueForm form_;
  std::uint64_t count_ = 0;
  Block fixed_;
  std::vector<std::string_view> items_;
  /// How much each value has of the one before.
  std::vector<std::uint64_t> prefixes_;
  std::string latest_;
};

}  // namespace shardwave::columnar
