#include "shardwave/sharder/stage/copies.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <utility>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/hdf5/hdf5_envelope.h"
#include "shardwave/dataio/hdf5/hdf5_file.h"
#include "shardwave/dataio/hdf5/hdf5_key.h"
#include "shardwave/dataio/hdf5/stacked_column.h"
#include "shardwave/dataio/metas/open_metas.h"

namespace shardwave {
namespace {

/// Reading it fails if it changes meanwhile.
Cell whole_file(const std::string& path) {
  const FileStamp stamp = stamp_of(path).value_or(FileStamp{});
  return {.file = path, .size = stamp.size, .stamp = stamp};
}

/// A long range is read ahead on other threads, so that the source and the local disk work at once.
void copy_range(const StageContext& context, const Cell& file, std::uint64_t offset, std::uint64_t size,
                const Append& append) {
  constexpr std::uint64_t kBytesAtOnce = 1U << 22U;
  const std::uint64_t chunks = (size + kBytesAtOnce - 1) / kBytesAtOnce;
  std::array<std::vector<std::byte>, 3> buffers;
  std::deque<std::future<Bytes>> reading;
  const auto read = [&](std::uint64_t chunk) {
    Cell part = file;
    part.offset = offset + (chunk * kBytesAtOnce);
    part.size = std::min(kBytesAtOnce, offset + size - part.offset);
    std::vector<std::byte>& buffer = buffers.at(chunk % buffers.size());
    buffer.resize(part.size);
    context.storage.open(part)->read(0, buffer);
    return Bytes(buffer);
  };
  for (std::uint64_t started = 0; started < chunks || !reading.empty(); reading.pop_front()) {
    while (started < chunks && reading.size() < buffers.size()) {
      reading.push_back(std::async(chunks > 1 ? std::launch::async : std::launch::deferred, read, started++));
    }
    append(reading.front().get());
  }
}

Copy copy_of_rows(const StageContext& context, const SplitShare& share, const Cell& file, std::string head,
                  std::uint64_t offset, std::uint64_t row_bytes) {
  return {.bytes = head.size() + (share.rows() * row_bytes),
          .write = [&, file, head = std::move(head), offset, row_bytes](const Append& append) {
            append(bytes_of(head));
            for (std::uint64_t first = 0, end = 1; first < share.rows(); ++end) {
              if (end < share.rows() && share.row(end) == share.row(end - 1) + 1) continue;
              copy_range(context, file, offset + (share.row(first) * row_bytes), (end - first) * row_bytes,
                         append);
              first = end;
            }
          }};
}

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
std::string text_of_row(const Metas& metas, std::uint64_t row) {
  std::string text = text_of_rows(metas, row, row + 1);
  const Dialect& dialect = dialect_of(metas);
  if (dialect.any_values) return std::string(trimmed(text.substr(0, text.find(dialect.newline))));
  return text.erase((dialect.is_table() ? text.find_last_not_of("\r\n") : text.rfind('}')) + 1);
}

std::string line_of(const Metas& metas, std::uint64_t row, const Renaming& rename) {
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

void copy_of_cell(const StageContext& context, const Cell& cell, const Append& append) {
  copy_range(context, cell, cell.offset, cell.size, append);
}

Copy copy_of_whole(const StageContext& context, const std::string& path) {
  const Cell file = whole_file(path);
  return {.bytes = file.size,
          .write = [&context, file](const Append& append) { copy_of_cell(context, file, append); }};
}

Copy copy_of_memmap(const StageContext& context, const SplitShare& share, const std::string& path) {
  const Cell file = whole_file(path);
  return copy_of_rows(context, share, file, "", 0,
                      file.size / std::max<std::uint64_t>(1, share.dataset().rows()));
}

std::optional<Copy> copy_of_npy(const StageContext& context, const SplitShare& share,
                                const std::string& path) {
  NpyHeader header = read_npy_header(*open_file(path));
  if (header.fortran_order || header.big_endian) return std::nullopt;
  const std::uint64_t row_bytes =
      array_bytes(header.dtype, Shape(header.shape.begin() + 1, header.shape.end()));
  header.shape[0] = static_cast<std::int64_t>(share.rows());
  return copy_of_rows(context, share, whole_file(path), npy_header(header.dtype, header.shape),
                      header.data_offset, row_bytes);
}

std::optional<Copy> copy_of_hdf5(const StageContext& context, const SplitShare& share,
                                 const std::string& path, const std::string& key) {
  const OpenOptions& options = context.options.source;
  const Hdf5Key found = choose_hdf5_key(path, key, /*has_trace_names=*/key.empty(), options);
  if (found.is_group) return std::nullopt;
  const CountedColumn stored =
      open_stacked_column({.path = path, .key = found.key, .as_waveforms = false}, options);
  if (stored.rows == share.rows()) return copy_of_whole(context, path);
  const ArraySummary& summary = stored.column->summary();
  const DType dtype = summary.dtype.value();
  if (!hdf5_can_write(dtype)) return std::nullopt;
  Shape shape = summary.shape.value();
  const std::uint64_t row_bytes = array_bytes(dtype, shape);
  shape.insert(shape.begin(), static_cast<std::int64_t>(share.rows()));
  const auto write = [&context, &share, path, found, stored, dtype, shape, row_bytes](const Append& append) {
    const std::filesystem::path hollow = context.scratch / (to_hex(checksum(path)) + ".h5");
    const Hdf5Envelope envelope =
        hdf5_envelope(found.key, dtype, shape, stated_rate_hz(Hdf5File(path), found.key), hollow);
    append(bytes_of(envelope.head));
    const auto read = [&](std::uint64_t i) {
      return naming_row(share.row(i), [&] { return stored.column->read(share.row(i), context.storage); });
    };
    ordered_for(share.rows(), 1 + ((1U << 20U) / (row_bytes + 1)), read,
                [&](std::uint64_t, const Array& row) { append(row.bytes()); });
    append(bytes_of(envelope.tail));
  };
  return Copy{.bytes = share.rows() * row_bytes, .write = write};
}

Copy copy_of_metas(const StageContext& context, const SplitShare& share, const std::string& path,
                   const Renaming& rename, bool any_values) {
  const std::shared_ptr<const Metas> metas =
      open_metas(path, context.options.source, nullptr, any_values ? Lines::kAnyValues : Lines::kObjects);
  if (metas->rows() == share.rows() && !rename) return copy_of_whole(context, path);
  const auto write = [&share, metas, rename,
                      is_gzipped = lower_case(path).ends_with(".gz")](const Append& append) {
    const Dialect& dialect = dialect_of(*metas);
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
  return {.bytes = whole_file(path).size / metas->rows() * share.rows(), .write = write};
}

std::optional<std::string> renamed_row(const Metas& metas, std::uint64_t row, const std::string& from,
                                       const std::string& to) {
  const Dialect& dialect = dialect_of(metas);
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
