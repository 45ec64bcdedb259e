#include "shardwave/sharder/prepare/pieces.h"

#include <algorithm>

namespace shardwave {

std::optional<Piece> CutIntoPieces::operator()() {
  constexpr std::int64_t kPieceSamples = 1 << 22;
  if (row_ == dataset_->rows()) return std::nullopt;
  Piece piece{.row = row_};
  try {
    piece.format = target_.applied_to(dataset_->audio().format(row_));
    piece.frames = {frame_, std::min(kPieceSamples / piece.format.channels, piece.format.frames - frame_)};
  } catch (const DataError&) {  // EncodePiece meets the fault again and reports it in its turn.
    piece.frames = {};
  }
  frame_ = piece.ends_row() ? 0 : frame_ + piece.frames.count;
  if (piece.ends_row()) ++row_;
  return piece;
}

EncodedPiece EncodePiece::operator()(const Piece& piece) const {
  try {
    return naming_row(piece.row, [&] {
      thread_local PlanarBuffer buffer;
      const auto clip = converted(dataset.audio().open(piece.row, local_storage()), target);
      const Planar samples = buffer.view(piece.format.channels, piece.frames.count);
      clip->read(piece.frames.first, samples);
      return EncodedPiece{
          .piece = piece, .pcm = encode_pcm(samples, encoding), .metas = dataset.metas().row(piece.row)};
    });
  } catch (const DataError& fault) {
    return {.piece = piece, .fault = fault};
  }
}

}  // namespace shardwave
