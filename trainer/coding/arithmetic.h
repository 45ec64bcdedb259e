#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// What the codecs of one `encode` compute in. All of its output has the same, which it records.
struct Arithmetic {
  Precision precision = Precision::kFloat32;
  bool tf32 = false;

  /// "float32", "tf32", "bfloat16" or "float16". Throws UsageError for another name.
  static Arithmetic named(std::string_view name);
  /// That of a job whose columns were made by `makers`, if there are any.
  static std::optional<Arithmetic> recorded_in(const std::vector<std::string>& makers);

  /// For the end of a column's `made_by`. It is empty for float32.
  std::string suffix() const;
};

}  // namespace shardwave
