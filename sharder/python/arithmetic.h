#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwave {

enum class Precision : std::uint8_t { kFloat32, kBFloat16, kFloat16 };

/// What the models of one `encode` compute in. All of its output has the same, which it records.
struct Arithmetic {
  Precision precision = Precision::kFloat32;
  bool tf32 = false;

  /// "float32", "tf32", "bfloat16" or "float16". Throws UsageError for another name.
  static Arithmetic named(std::string_view name);
  /// That of a job whose columns were made by `makers`, if there are any.
  static std::optional<Arithmetic> recorded_in(const std::vector<std::string>& makers);

  std::string_view name() const;
  /// For the end of a column's `made_by`. It is empty for float32.
  std::string suffix() const;
};

}  // namespace shardwave
