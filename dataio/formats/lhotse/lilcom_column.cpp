#include "shardwave/dataio/formats/lhotse/lilcom_column.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/lilcom.h"
#include "shardwave/dataio/columns/file_table.h"

namespace shardwave {
namespace {

class LilcomColumn : public ArrayColumn {
 public:
  LilcomColumn(std::shared_ptr<const ArrayColumn> bytes, std::uint64_t rows, std::optional<Rate> rate)
      : bytes_(std::move(bytes)), summary_{.dtype = DType::kFloat32, .rate = rate} {
    for (std::uint64_t row = 0; row < std::min<std::uint64_t>(rows, 64) && !summary_.shape; ++row) {
      try {
        summary_.shape.emplace(shape_of(row, local_storage())).front() = -1;
      } catch (const DataError&) {
        continue;  // Reading the row reports it.
      }
    }
  }

  std::uint64_t identity() const override { return checksum("lilcom", bytes_->identity()); }
  std::uint64_t stored_bytes() const override { return bytes_->stored_bytes(); }
  const ArraySummary& summary() const override { return summary_; }
  RowTally unreadable() const override { return bytes_->unreadable(); }
  void check_row(std::uint64_t row) const override { bytes_->check_row(row); }
  Shape shape(std::uint64_t row, const Storage& storage) const override { return shape_of(row, storage); }

  Array read(std::uint64_t row, const Storage& storage) const override {
    const Array code = bytes_->read(row, storage);
    const std::string name = bytes_->files()->name(row);
    return naming_row(row, [&] {
      Array values = decompress_lilcom(text_of(code.bytes()), name);
      Shape form = values.shape();
      form.front() = -1;
      if (form == summary_.shape) return values;
      throw DataError({.file = name}, "differs from the first row in more than its length",
                      "write the Shar again with arrays of one form");
    });
  }

  void will_read_stretch(std::uint64_t row, const StretchOrAll& /*stretch*/,
                         const Storage& storage) const override {
    bytes_->will_read(row, storage);
  }

 private:
  Shape shape_of(std::uint64_t row, const Storage& storage) const {
    const std::string head = storage.open(bytes_->files()->cell(row))->read_text(0, 256);
    return naming_row(row, [&] { return lilcom_shape(head, bytes_->files()->name(row)); });
  }

  std::shared_ptr<const ArrayColumn> bytes_;
  ArraySummary summary_;
};

}  // namespace

std::shared_ptr<const ArrayColumn> decoded_lilcom(std::shared_ptr<const ArrayColumn> bytes,
                                                  std::uint64_t rows, std::optional<Rate> rate) {
  return std::make_shared<LilcomColumn>(std::move(bytes), rows, rate);
}

}  // namespace shardwave
