#include "metas_fuzz.h"

// The input is tried as a file, with and without a header, and then as one quoted cell, which must come back
// as it was. NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string text(reinterpret_cast<const char*>(data), size);
  rows_through_index(text);
  rows_through_index(text, Lines::kObjects, {"id", "text"});
  rows_through_index(text, Lines::kObjects, {"id", "text?", "tags[]"});

  std::string file = "path,text\na.wav,\"x";
  for (const char c : text) file.append(c == '"' ? 2 : 1, c);
  const std::vector<Json> rows = rows_through_index(file + "\"\n");
  const Json expected{{"path", "a.wav"}, {"text", "x" + text}};
  if (!rows.empty() && rows != std::vector<Json>(1, expected)) __builtin_trap();
  return 0;
}
