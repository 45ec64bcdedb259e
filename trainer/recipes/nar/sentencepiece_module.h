#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// SentencePiece and LibTorch each bring a protobuf, under the same symbols, and linking both aborts at
// start-up. So the first lives in a module beside the executable, which is loaded to prefer its own symbols.
namespace shardwave {

struct PieceModel {
  struct Piece {
    std::string text;
    float score = 0;
    /// Not the unknown token, a control or user symbol, a byte or unused.
    bool is_ordinary = false;
  };

  std::vector<Piece> pieces;
  bool is_unigram = false;
  /// The best segmentation of the normalised text. Empty on failure. Thread-safe.
  std::function<std::optional<std::vector<int>>(std::string_view text)> encode;
};

}  // namespace shardwave

/// Fills `model` from the content of a .model file, or returns false. Only the module defines it.
extern "C" [[gnu::visibility("default")]] bool shardwave_load_pieces(std::string_view content,
                                                                     shardwave::PieceModel& model);
