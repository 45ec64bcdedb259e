#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/hub_features.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave::columnar {

/// A leaf whose values stay in their file, and are a column. All other leaves are fields.
struct ColumnRole {
  enum class Kind : std::uint8_t {
    kAudioFiles,
    kBytes,
    kNumbers,
    /// Numbers that are the samples of clips.
    kSamples,
    /// Too large for a field, and no column either: a list of clips, say.
    kLeftOut,
  };

  Kind kind = Kind::kNumbers;
  std::string name;
  ValuePath leaf;
  Scalar type;
  /// A short list is a field as well.
  bool is_field = false;
  /// For samples, the field with their rate.
  ValuePath rate;

  Json stored() const;
  static ColumnRole from(const Json& stored);
};

/// Goes by the types, the hub's features and the mean sizes. Where these leave it open whether bytes are
/// audio, it looks at the first value. `bytes` are those of `file`. Throws DataError.
std::vector<ColumnRole> choose_roles(ColumnarFile& file, const ByteSource& bytes, const ClassNames& classes);

}  // namespace shardwave::columnar
