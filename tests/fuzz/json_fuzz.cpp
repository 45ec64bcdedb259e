#include <algorithm>

#include "metas_fuzz.h"

// The input is tried as a file. If nlohmann/json reads it as an array of objects, the rows must be those.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string text(reinterpret_cast<const char*>(data), size);
  const std::vector<Json> rows = rows_through_index(text);
  rows_through_index(text, Lines::kAnyValues);

  // Of these nlohmann/json knows no limit, or takes them for the end.
  const auto opens = [](char c) { return c == '[' || c == '{'; };
  if (std::ranges::count_if(text, opens) > 100 || text.find('\0') != std::string::npos) return 0;
  const Json expected = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!expected.is_array() || !std::ranges::all_of(expected, &Json::is_object)) return 0;
  if (Json(rows) != expected) __builtin_trap();
  return 0;
}
