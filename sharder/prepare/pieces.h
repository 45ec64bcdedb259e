#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/audio/pcm.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/dataset.h"

// Rows pass through `prepare` in pieces, so that a recording of any length takes little memory and all cores.
namespace shardwave {

struct Piece {
  std::uint64_t row = 0;
  /// Of the whole row, once converted.
  AudioFormat format;
  FrameRange frames;

  bool ends_row() const { return frames.first + frames.count == format.frames; }
};

/// Yields the pieces of all rows in order. An unreadable row is one empty piece.
class CutIntoPieces {
 public:
  CutIntoPieces(const Dataset& dataset, const AudioTarget& target) : dataset_(&dataset), target_(target) {}
  std::optional<Piece> operator()();

 private:
  const Dataset* dataset_;
  AudioTarget target_;
  std::uint64_t row_ = 0;
  std::int64_t frame_ = 0;
};

struct EncodedPiece {
  Piece piece;
  EncodedPcm pcm;
  Json metas;
  std::optional<DataError> fault;
};

struct EncodePiece {
  Dataset dataset;
  AudioTarget target;
  PcmEncoding encoding = PcmEncoding::kPcm16;

  EncodedPiece operator()(const Piece& piece) const;
};

}  // namespace shardwave
