#include "shardwave/sharder/python/arithmetic.h"

#include <fmt/core.h>

#include <array>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::array<Arithmetic, 4> kArithmetics{
    {{}, {Precision::kFloat32, true}, {Precision::kBFloat16, true}, {Precision::kFloat16, true}}};

}  // namespace

Arithmetic Arithmetic::named(std::string_view name) {
  for (const Arithmetic& known : kArithmetics) {
    if (known.name() == name) return known;
  }
  throw UsageError({}, fmt::format("{} cannot be '{}'", option("precision"), excerpt(name)),
                   "choose float32, tf32, bfloat16 or float16");
}

std::optional<Arithmetic> Arithmetic::recorded_in(const std::vector<std::string>& makers) {
  if (makers.empty()) return std::nullopt;
  for (const std::string& maker : makers) {
    for (const Arithmetic& known : kArithmetics) {
      if (known.tf32 && maker.ends_with(known.suffix())) return known;
    }
  }
  return Arithmetic();
}

std::string_view Arithmetic::name() const {
  if (precision == Precision::kFloat32) return tf32 ? "tf32" : "float32";
  return precision == Precision::kBFloat16 ? "bfloat16" : "float16";
}

std::string Arithmetic::suffix() const { return tf32 ? fmt::format(", computed in {}", name()) : ""; }

}  // namespace shardwave
