#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/likely_rows.h"
#include "shardwave/dataio/metas/nested_index.h"
#include "shardwave/dataio/metas/nested_rows.h"

namespace shardwave {
namespace {

/// Null if the text is refused. A row that passed indexing must decode.
Json nested_rows_of(const std::string& text, const std::string& path) {
  std::string bytes;
  try {
    IndexWriter writer(".", {}, [&](Bytes piece) { bytes += text_of(piece); });
    writer.finish(write_nested_rows(in_memory("metas", text), path, writer, {}));
  } catch (const Error&) {
    return {};
  }
  const auto metas = nested_metas("metas", std::make_shared<Index>(bytes_of(bytes), "index"));
  Json rows = Json::array();
  for (std::uint64_t row = 0; row < metas->rows(); ++row) rows.push_back(metas->row(row));
  return rows;
}

}  // namespace
}  // namespace shardwave

// The first line is a way to rows, and the rest a file, which is also read by the ways that are guessed. If
// nlohmann/json reads that as an array of objects, the rows must be those.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const std::string text = input.substr(input.find('\n') + 1);
  std::vector<std::string> paths;
  try {
    paths = likely_rows(outline_of_json(in_memory("metas", text), {}).first_document);
  } catch (const DataError&) {
    paths.clear();
  }
  paths.insert(paths.end(), {input.substr(0, input.find('\n')), "{}", "{}[]", "[]{}"});
  for (const std::string& path : paths) nested_rows_of(text, path);

  const auto opens = [](char c) { return c == '[' || c == '{'; };
  if (std::ranges::count_if(text, opens) > 100 || text.find('\0') != std::string::npos) return 0;
  const Json expected = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!expected.is_array() || expected.empty() || !std::ranges::all_of(expected, &Json::is_object)) return 0;
  if (nested_rows_of(text, "[]") != expected) __builtin_trap();
  return 0;
}
