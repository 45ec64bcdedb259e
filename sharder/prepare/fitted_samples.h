#pragma once

#include <cstdint>
#include <filesystem>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/table/column.h"
#include "shardwave/sharder/shards/split_writer.h"

namespace shardwave {

/// Stores a clip that arrives in order, so that nothing is clipped and no quiet part is lost: as 16-bit
/// samples if it has no others, else as floats if it must be exact, else as 16-bit samples at a scale of its
/// own.
class FittedSamples {
 public:
  FittedSamples(const AudioFormat& format, bool must_be_exact, std::filesystem::path spool_folder);

  void add(const Planar& samples);
  EncodedCell finish() &&;

 private:
  void widen();

  AudioFormat format_;
  bool must_be_exact_;
  std::filesystem::path folder_;
  /// Interleaved. They are 16-bit samples until one comes that is not, and floats from then on.
  Spool samples_;
  bool has_floats_ = false;
};

/// Whether the row's codec is known to have changed its samples already.
bool is_lossy(const AudioColumn& audio, std::uint64_t row);

}  // namespace shardwave
