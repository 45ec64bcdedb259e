#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/formats/hdf5/hdf5_file.h"
#include "shardwave/dataio/formats/lhotse/feature_plan.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Stored frames that lie together in a file: one code of lilcom, or plain values.
struct FeaturePiece {
  static constexpr std::int64_t kLilcom = -1;
  static constexpr std::int64_t kNpy = -2;

  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::int64_t first_frame = 0;
  /// One of those two, or else the DType of the plain values.
  std::int64_t coding = kLilcom;
};

/// Finds where features lie in their files. Thread-safe.
class FeatureLocator {
 public:
  /// In order, and only those that the plan needs. Throws DataError.
  std::vector<FeaturePiece> pieces_of(const FeaturePlan& plan, const std::string& file,
                                      std::uint64_t file_bytes) const;

 private:
  mutable Recent<const Hdf5File> hdf5_files_{16};
};

/// The piece's frames from `first` on as float32: `count` of them, or as many as it has.
Array read_piece(const ByteSourcePtr& file, const FeaturePiece& piece, std::int64_t bins, std::int64_t first,
                 std::int64_t count);
void will_read_piece(const ByteSource& file, const FeaturePiece& piece, std::int64_t bins, std::int64_t first,
                     std::int64_t count);

}  // namespace shardwave
