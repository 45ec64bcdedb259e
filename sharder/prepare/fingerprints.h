#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "shardwave/sharder/prepare/row_encoder.h"

namespace shardwave {

/// Of its type, shape and values. The keys of published datasets depend on it.
std::uint64_t hash_of(const Array& array, std::uint64_t seed);

/// By which a later run knows a row again. Published datasets depend on them.
struct RowKeys {
  /// Of its metas, its texts, its arrays and the bytes of its audio.
  std::uint64_t row = 0;
  /// Of its group, arrays and audio, and so the same once its metas are edited. Empty for a row of text
  /// alone.
  std::optional<std::uint64_t> media;
};

/// What is `at_hand` is not read again.
RowKeys keys_of_row(const SourceSplit& split, std::uint64_t row, const Storage& storage,
                    const WholeValues& at_hand = {});

/// For each of `rows` whose audio and arrays all equal those of an earlier one, the first such row.
/// It decodes only rows that share their length with another, and all of a row only if a short probe matches.
std::map<std::uint64_t, std::uint64_t> find_duplicates(const SourceSplit& split,
                                                       const std::vector<std::uint64_t>& rows);

}  // namespace shardwave
