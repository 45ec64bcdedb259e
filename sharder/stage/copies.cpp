#include "shardwave/sharder/stage/copies.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <utility>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/formats/hdf5/hdf5_envelope.h"
#include "shardwave/dataio/formats/hdf5/hdf5_file.h"
#include "shardwave/dataio/formats/hdf5/hdf5_key.h"
#include "shardwave/dataio/formats/hdf5/stacked_column.h"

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

}  // namespace

void append_cell(const StageContext& context, const Cell& cell, const Append& append) {
  copy_range(context, cell, cell.offset, cell.size, append);
}

Copy copy_of_whole(const StageContext& context, const std::string& path) {
  const Cell file = whole_file(path);
  return {.bytes = file.size,
          .write = [&context, file](const Append& append) { append_cell(context, file, append); }};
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
  if (stored.rows == share.rows() && !found.lies_in_other_files) return copy_of_whole(context, path);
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

}  // namespace shardwave
