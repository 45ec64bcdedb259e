#pragma once

#include <cstdint>

namespace shardwave {

/// What a loss is multiplied by so that its float16 gradients do not vanish.
struct LossScale {
  static constexpr std::int64_t kCleanUpdatesToGrow = 2000;
  /// An overflow at this scale is not the scale's doing.
  static constexpr double kSmallest = 0x1p-10;

  double value = 1;
  std::int64_t clean_updates = 0;

  void note_clean_update() {
    if (++clean_updates < kCleanUpdatesToGrow) return;
    value *= 2;
    clean_updates = 0;
  }

  /// False if it can go no lower.
  bool back_off() {
    clean_updates = 0;
    if (value <= kSmallest) return false;
    value /= 2;
    return true;
  }
};

}  // namespace shardwave
