#include "shardwave/dataio/formats/memmap/memmap_column.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/stretch_into.h"

namespace shardwave {
namespace {

/// Each row of such a file is spread over all of it, so it is held in memory.
constexpr std::uint64_t kMaxFortranBytes = std::uint64_t{1} << 30U;

class RowsInFile : public DirectArrayColumn {
 public:
  RowsInFile(const std::filesystem::path& path, FileStamp stamp, const MemmapLayout& layout,
             std::uint64_t offset, std::uint64_t rows)
      : layout_(layout),
        row_bytes_(bytes_in_file(layout.dtype, layout.shape, path)),
        summary_{.dtype = layout.dtype, .shape = layout.shape},
        identity_(checksum(fmt::format("{} {} {} {} {} {}", file_name_of(path), name_of(layout.dtype),
                                       fmt::join(layout.shape, ","), layout.big_endian, offset, rows))),
        whole_{.file = absolute_path(path),
               .offset = offset,
               .size = rows * row_bytes_,
               .stamp = stamp,
               .address = {.column = checksum(real_path(path).native(), identity_)}} {}

  std::uint64_t identity() const override { return identity_; }
  std::uint64_t stored_bytes() const override { return whole_.size; }
  const ArraySummary& summary() const override { return summary_; }

  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    return native(raw(row, storage).read(stretch));
  }
  bool read_into(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage,
                 std::span<std::byte> out) const override {
    read_stretch_into(raw(row, storage), stretch, out);
    if (layout_.big_endian) swap_byte_order(layout_.dtype, out);
    return true;
  }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    raw(row, storage).will_read(stretch);
  }

 protected:
  const Cell& whole() const { return whole_; }

  Array native(Array values) const {
    if (layout_.big_endian) swap_byte_order(values.dtype(), values.bytes());
    return values;
  }

 private:
  RawArray raw(std::uint64_t row, const Storage& storage) const {
    Cell cell = whole_;
    cell.offset += row * row_bytes_;
    cell.size = row_bytes_;
    cell.address.cells_before = row;
    cell.address.bytes_before = row * row_bytes_;
    return {storage.open(cell), layout_.dtype, layout_.shape};
  }

  MemmapLayout layout_;
  std::uint64_t row_bytes_;
  ArraySummary summary_;
  std::uint64_t identity_;
  Cell whole_;
};

class FortranRows : public RowsInFile {
 public:
  FortranRows(const std::string& path, FileStamp stamp, const MemmapLayout& layout, const NpyHeader& header)
      : RowsInFile(path, stamp, layout, header.data_offset, header.shape[0]),
        stored_shape_(header.shape.rbegin(), header.shape.rend()) {
    if (whole().size <= kMaxFortranBytes) return;
    throw DataError(
        {.file = path},
        fmt::format("is in Fortran order, which spreads each row over the whole file, and larger than {} GiB",
                    kMaxFortranBytes >> 30U),
        "save numpy.ascontiguousarray() of it");
  }

  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    Array values(summary().dtype.value(), summary().shape.value());
    const std::size_t size = values.bytes().size();
    std::ranges::copy(all_rows(storage).bytes().subspan(row * size, size), values.bytes().begin());
    return slice(values, stretch);
  }

  bool read_into(std::uint64_t /*row*/, const StretchOrAll& /*stretch*/, const Storage& /*storage*/,
                 std::span<std::byte> /*out*/) const override {
    return false;
  }

  void will_read_stretch(std::uint64_t /*row*/, const StretchOrAll& /*stretch*/,
                         const Storage& storage) const override {
    all_rows(storage);
  }

 private:
  const Array& all_rows(const Storage& storage) const {
    const std::scoped_lock lock(mutex_);
    if (!all_rows_)
      all_rows_ = transposed(
          native(RawArray{storage.open(whole()), summary().dtype.value(), stored_shape_}.read({})));
    return *all_rows_;
  }

  Shape stored_shape_;
  mutable std::mutex mutex_;
  mutable std::optional<Array> all_rows_;
};

}  // namespace

CountedColumn open_memmap_column(const std::string& path, const MemmapLayout& layout) {
  const FileStamp stamp = existing_stamp(path);
  const std::string head = open_file(path)->read_text(0, 64);
  // Its header could pass for rows, and would shift all the others.
  if (is_npy(head)) {
    throw DataError({.file = path}, "is a .npy file, not a memmap without a header",
                    R"(name it in a dataset.json with "storage": "npy")");
  }
  if (head.starts_with("version https://git-lfs"))
    throw DataError({.file = path}, "is a Git LFS pointer, not the data", "run `git lfs pull`");
  const std::uint64_t row_bytes = bytes_in_file(layout.dtype, layout.shape, path);
  const std::uint64_t rows = stamp.size / row_bytes;
  if (stamp.size % row_bytes != 0) {
    throw DataError(
        {.file = path},
        fmt::format("has {} bytes, which is not a whole number of rows of {} bytes, as {} ({}) takes",
                    stamp.size, row_bytes, name_of(layout.dtype), fmt::join(layout.shape, ", ")),
        "check the type and the shape, and that the file is whole");
  }
  return {.column = std::make_shared<RowsInFile>(path, stamp, layout, 0, rows), .rows = rows};
}

CountedColumn open_npy_column(const std::string& path) {
  const FileStamp stamp = existing_stamp(path);
  const NpyHeader header = read_npy_header(*open_file(path));
  if (header.shape.empty())
    throw DataError({.file = path}, "holds one number, not rows",
                    "save an array whose first axis is the clips");
  const MemmapLayout layout{.dtype = header.dtype,
                            .shape = Shape(header.shape.begin() + 1, header.shape.end()),
                            .big_endian = header.big_endian};
  const auto rows = static_cast<std::uint64_t>(header.shape[0]);
  if (header.fortran_order && header.shape.size() > 1)
    return {.column = std::make_shared<FortranRows>(path, stamp, layout, header), .rows = rows};
  return {.column = std::make_shared<RowsInFile>(path, stamp, layout, header.data_offset, rows),
          .rows = rows};
}

}  // namespace shardwave
