#include "shardwave/trainer/data/pieces.h"

namespace shardwave {
namespace {

Array items_of(const Array& array, std::int64_t first, std::int64_t count) {
  Shape shape = array.shape();
  const std::size_t item_bytes = array.bytes().size() / static_cast<std::size_t>(shape.front());
  shape.front() = count;
  return {array.dtype(), std::move(shape),
          std::shared_ptr<std::byte>(std::make_shared<Array>(array),
                                     array.bytes().data() + (static_cast<std::size_t>(first) * item_bytes))};
}

}  // namespace

Batch piece_of(const Batch& batch, std::int64_t first, std::int64_t end) {
  Batch piece{.step = batch.step,
              .epoch = batch.epoch,
              .first_slot = batch.first_slot + first,
              .size = end - first,
              .global_size = batch.global_size};
  for (const auto& [name, array] : batch.arrays)
    piece.arrays.emplace(name, items_of(array, first, piece.size));
  for (const auto& [name, texts] : batch.texts)
    piece.texts.emplace(name, std::vector(texts.begin() + first, texts.begin() + end));
  return piece;
}

std::vector<Batch> pieces_of(const Batch& batch, std::optional<std::int64_t> most_items) {
  const auto is_filled = [&](std::int64_t slot) {
    return !batch.arrays.contains("mask") ||
           batch["mask"].bytes()[static_cast<std::size_t>(slot)] != std::byte{0};
  };
  std::vector<Batch> pieces;
  for (std::int64_t first = 0; first < batch.size;) {
    std::int64_t end = first;
    while (end < batch.size && is_filled(end)) ++end;
    const std::int64_t items = end - first;
    const std::int64_t count = items == 0 ? 0 : 1 + ((items - 1) / most_items.value_or(items));
    for (std::int64_t i = 0; i < count; ++i)
      pieces.push_back(piece_of(batch, first + (i * items / count), first + ((i + 1) * items / count)));
    first = end + 1;
  }
  return pieces;
}

}  // namespace shardwave
