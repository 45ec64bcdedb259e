#include "shardwave/sharder/stage/metas_copy.h"

#include <zlib.h>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

std::string gzipped(const std::string& text) {
  constexpr int kWithGzipHeader = 16 + MAX_WBITS;
  z_stream stream{};
  if (deflateInit2(&stream, 1, Z_DEFLATED, kWithGzipHeader, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

/// As it was written, since parsing would lose NaNs and long integers.
std::string text_of_row(const MetasFile& metas, std::uint64_t row) {
  std::string text = metas.text(row, row + 1);
  const Dialect& dialect = metas.dialect();
  if (dialect.any_values) return std::string(trimmed(text.substr(0, text.find(dialect.newline))));
  return text.erase((dialect.is_table() ? text.find_last_not_of("\r\n") : text.rfind('}')) + 1);
}

std::string line_of(const MetasFile& metas, std::uint64_t row, const Renaming& rename) {
  const auto names = rename ? rename(row) : std::nullopt;
  return names ? renamed_row(metas, row, names->first, names->second).value() : text_of_row(metas, row);
}

/// Replaces `from` wherever it has one of `bounds`, or an end of the text, on both sides.
bool replace_whole(std::string& text, const std::string& from, const std::string& to,
                   const std::string& bounds) {
  const auto is_bound = [&](std::size_t at) {
    return at >= text.size() || bounds.find(text[at]) != std::string::npos;
  };
  bool has_any = false;
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; ++at) {
    if (!is_bound(at - 1) || !is_bound(at + from.size())) continue;
    text.replace(at, from.size(), to);
    at += to.size() - 1;
    has_any = true;
  }
  return has_any;
}

}  // namespace

Copy copy_of_metas(const StageContext& context, const SplitShare& share, const std::string& path,
                   const Renaming& rename, bool any_values) {
  const std::shared_ptr<const MetasFile> metas =
      open_metas(path, context.options.source, nullptr, any_values ? Lines::kAnyValues : Lines::kObjects);
  if (metas->rows() == share.rows() && !rename) return copy_of_whole(context, path);
  const auto write = [&share, metas, rename,
                      is_gzipped = lower_case(path).ends_with(".gz")](const Append& append) {
    const Dialect& dialect = metas->dialect();
    const bool is_array = dialect.format == "json";
    std::string text = is_array ? "[\n" : "";
    if (dialect.is_table())
      text = dialect.header.substr(0, dialect.header.find_last_not_of("\r\n") + 1) + "\n";
    ordered_for(
        share.rows(), 256, [&](std::uint64_t i) { return line_of(*metas, share.row(i), rename); },
        [&](std::uint64_t i, const std::string& line) {
          const bool is_last = i + 1 == share.rows();
          text += line;
          if (is_array) text += is_last ? "\n]" : ",";
          text += '\n';
          if (!is_last && text.size() < 1U << 20U) return;
          append(bytes_of(is_gzipped ? gzipped(text) : text));
          text.clear();
        });
  };
  return {.bytes = stamp_of(path).value_or(FileStamp{}).size / metas->rows() * share.rows(), .write = write};
}

std::optional<std::string> renamed_row(const MetasFile& metas, std::uint64_t row, const std::string& from,
                                       const std::string& to) {
  const Dialect& dialect = metas.dialect();
  std::string text = text_of_row(metas, row);
  bool has_worked = false;
  if (dialect.is_table()) {
    const std::string bounds{dialect.delimiter, '"'};
    has_worked =
        to.find_first_of(bounds + "\r\n") == std::string::npos && replace_whole(text, from, to, bounds);
  } else if (valid_utf8(to) == to) {
    for (const bool is_escaped : {false, true}) {
      has_worked =
          replace_whole(text, Json(from).dump(-1, ' ', is_escaped), Json(to).dump(), ":,[]} \t\r\n") ||
          has_worked;
    }
  }
  return has_worked ? std::optional(text) : std::nullopt;
}

}  // namespace shardwave
