#include "shardwave/trainer/recipes/nar/sentencepiece_module.h"

#include <sentencepiece_processor.h>

#include <memory>

bool shardwave_load_pieces(std::string_view content, shardwave::PieceModel& model) {
  const auto processor = std::make_shared<sentencepiece::SentencePieceProcessor>();
  if (!processor->LoadFromSerializedProto(content).ok()) return false;
  for (int id = 0; id < processor->GetPieceSize(); ++id) {
    const float score = processor->GetScore(id);
    // Only their score of 0 tells user symbols.
    const bool is_special = processor->IsUnknown(id) || processor->IsControl(id) || processor->IsUnused(id) ||
                            processor->IsByte(id) || score == 0;
    model.pieces.push_back({.text = processor->IdToPiece(id), .score = score, .is_ordinary = !is_special});
  }
  float entropy = 0;
  model.is_unigram = processor->CalculateEntropy("a", 1, &entropy).ok();  // The other kinds have none.
  model.encode = [processor](std::string_view text) {
    std::vector<int> ids;
    return processor->Encode(text, &ids).ok() ? std::optional(std::move(ids)) : std::nullopt;
  };
  return true;
}
