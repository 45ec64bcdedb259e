#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/row_index.h"

namespace shardwave {

/// Indexes `text`, and returns the rows that the index then gives: none if the text is refused. A row that
/// passed indexing must decode, and must give the same values field by field.
inline std::vector<Json> rows_through_index(const std::string& text, Lines lines = Lines::kObjects,
                                            const std::vector<std::string>& header = {}) {
  std::string bytes;
  try {
    IndexWriter writer(".", {}, [&](Bytes piece) { bytes += text_of(piece); });
    const Json summary =
        write_row_index(in_memory("metas", text), writer, {}, {.lines = lines, .header = header});
    writer.finish(summary);
  } catch (const Error&) {
    return {};
  }
  const RowIndex index(std::make_shared<Index>(bytes_of(bytes), "index"));
  std::vector<Json> rows;
  for (std::uint64_t row = 0; row < index.rows(); ++row) {
    const TextRef extent = index.extent(row, row + 1);
    const std::string_view stored = index.copy_at(extent).value_or(
        std::string_view(text).substr(std::min<std::size_t>(extent.offset, text.size()), extent.size));
    const Json& whole = rows.emplace_back(index.syntax().decode(stored));
    std::vector<std::string> names;
    Json values = Json::array();
    for (const auto& [name, value] : whole.items()) {
      names.push_back(name);
      values.push_back(value);
    }
    if (index.syntax().pick(stored, names).dump() != values.dump()) __builtin_trap();
  }
  return rows;
}

}  // namespace shardwave
