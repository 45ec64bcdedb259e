#include "shardwave/dataio/formats/shard/shard_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/stretch_into.h"
#include "shardwave/dataio/audio/samples/pcm.h"
#include "shardwave/dataio/audio/samples/speakers.h"
#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/shard/shard_set.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

template <class Kind>
class InShards : public Kind {
 public:
  explicit InShards(ShardSet shards) : shards_(std::move(shards)) {}
  std::uint64_t identity() const override { return shards_.identity(); }
  std::uint64_t stored_bytes() const override { return shards_.stored_bytes(); }

 protected:
  const ShardSet& shards() const { return shards_; }

 private:
  ShardSet shards_;
};

template <class Kind>
class ShardColumn : public InShards<Kind> {
 public:
  using InShards<Kind>::InShards;
  bool has_checksums() const final { return true; }
};

class ShardMetas : public InShards<Metas> {
 public:
  ShardMetas(ShardSet shards, std::vector<FieldSummary> fields)
      : InShards(std::move(shards)), fields_(std::move(fields)) {}

  std::uint64_t rows() const override { return shards().rows(); }
  std::vector<FieldSummary> fields() const override { return fields_; }
  Place place(std::uint64_t row) const override { return {.file = shards().file(row), .row = row}; }

  Json row(std::uint64_t row) const override { return row_from(local_storage(), row); }

  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override {
    return pick_among(row_from(storage, row), names);
  }

 private:
  Json row_from(const Storage& storage, std::uint64_t row) const {
    const Cell cell = shards().cell(row);
    return naming_row(row,
                      [&] { return parse_json(storage.open(cell)->read_text(0, cell.size), cell.file); });
  }

  std::vector<FieldSummary> fields_;
};

class ShardSamples : public ShardColumn<AudioColumn> {
 public:
  ShardSamples(ShardSet cells, CellEncoding encoding)
      : ShardColumn(std::move(cells)), encoding_(encoding), summary_(shards().audio_summary()) {}

  const AudioSummary& summary() const override { return summary_; }
  CellEncoding stored_as() const override { return encoding_; }

  AudioFormat format(std::uint64_t row) const override {
    const ShardEntry& entry = shards().entry(row);
    return {.frames = entry.frames, .sample_rate_hz = entry.sample_rate_hz, .channels = entry.channels};
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    const PcmEncoding samples =
        sample_bytes_of(shards().entry(row)) == 2 ? PcmEncoding::kPcm16 : PcmEncoding::kFloat32;
    const SampleForm form = shards().form(row);
    auto stored = open_pcm(storage.open(shards().cell(row)), format(row), layout_of(samples),
                           std::ldexp(1.0F, form.exponent));
    return with_speakers(std::move(stored), form.speakers);
  }

 private:
  CellEncoding encoding_;
  AudioSummary summary_;
};

/// Cells that are audio files, which are scanned like any others.
class ShardAudioFiles : public ShardColumn<AudioColumn> {
 public:
  ShardAudioFiles(const ShardSet& cells, const std::filesystem::path& folder, const OpenOptions& options)
      : ShardColumn(cells), files_(open_audio_files(row_files(cells, folder), {}, options)) {}

  const AudioSummary& summary() const override { return files_->summary(); }
  AudioFormat format(std::uint64_t row) const override { return files_->format(row); }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    return files_->open(row, WithChecksum(storage, shards().cell(row)));
  }

 private:
  /// Opens the shard's own cell, which has a checksum, for the same bytes.
  class WithChecksum : public Storage {
   public:
    WithChecksum(const Storage& storage, Cell cell) : storage_(storage), cell_(std::move(cell)) {}
    ByteSourcePtr open(const Cell& /*unchecked*/) const override { return storage_.open(cell_); }

   private:
    const Storage& storage_;
    Cell cell_;
  };

  static RowFiles row_files(const ShardSet& cells, const std::filesystem::path& folder) {
    const auto file_of = [cells, folder](std::uint64_t row) {
      return FileRef{.path = std::filesystem::path(cells.file(row)).lexically_relative(folder),
                     .offset = cells.entry(row).offset,
                     .size = cells.entry(row).size};
    };
    return {.source = folder,
            .key = "shards " + cells.key(),
            .base = folder,
            .metas = std::make_shared<ShardMetas>(cells, std::vector<FieldSummary>()),
            .file_of = file_of,
            // Each read is verified by the checksum of its row, whatever the stamp of its shard.
            .voucher = cells.identity(),
            .cell_of = [cells](std::uint64_t row) { return cells.cell(row); }};
  }

  std::unique_ptr<AudioColumn> files_;
};

class ShardText : public ShardColumn<TextColumn> {
 public:
  using ShardColumn::ShardColumn;
  std::string read(std::uint64_t row, const Storage& storage) const override {
    const Cell cell = shards().cell(row);
    return storage.open(cell)->read_text(0, cell.size);
  }
  void will_read(std::uint64_t row, const Storage& storage) const override {
    will_read_cell(shards().cell(row), storage);
  }
};

class ShardRawArrays : public ShardColumn<DirectArrayColumn> {
 public:
  ShardRawArrays(ShardSet cells, ArraySummary summary)
      : ShardColumn(std::move(cells)), summary_(std::move(summary)) {
    if (shards().rows() > 0 && shards().has_one_cell_size()) summary_.shape = shape_of(0);
  }

  const ArraySummary& summary() const override { return summary_; }
  Shape shape(std::uint64_t row, const Storage& /*storage*/) const override { return shape_of(row); }
  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    return raw(row, storage).read(stretch);
  }
  bool read_into(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage,
                 std::span<std::byte> out) const override {
    read_stretch_into(raw(row, storage), stretch, out);
    return true;
  }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    raw(row, storage).will_read(stretch);
  }

 private:
  DType dtype() const { return summary_.dtype.value_or(DType::kUInt8); }
  RawArray raw(std::uint64_t row, const Storage& storage) const {
    return {storage.open(shards().cell(row)), dtype(), shape_of(row)};
  }

  Shape shape_of(std::uint64_t row) const {
    const std::uint64_t bytes = shards().entry(row).size;
    Shape shape = summary_.shape.value_or(Shape());
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
      *open = 1;
      *open = static_cast<std::int64_t>(bytes / std::max<std::size_t>(1, array_bytes(dtype(), shape)));
    }
    if (array_bytes(dtype(), shape) == bytes) return shape;
    throw DataError({.file = shards().file(row), .row = row},
                    fmt::format("{} bytes do not fit the type and shape in dataset.json", bytes),
                    "prepare the dataset anew");
  }

  ArraySummary summary_;
};

class ShardNpyArrays : public ShardColumn<ArrayColumn> {
 public:
  ShardNpyArrays(ShardSet cells, ArraySummary summary)
      : ShardColumn(std::move(cells)), summary_(std::move(summary)) {}

  const ArraySummary& summary() const override { return summary_; }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& /*stretch*/,
                         const Storage& storage) const override {
    will_read_cell(shards().cell(row), storage);
  }

  Array read(std::uint64_t row, const Storage& storage) const override {
    // Read whole, which verifies it.
    const Cell cell = shards().cell(row);
    const ByteSourcePtr file = in_memory(cell.file, storage.open(cell)->read_text(0, cell.size));
    const NpyHeader header = read_npy_header(*file);
    Array values(header.dtype, header.shape);
    file->read(header.data_offset, values.bytes());
    return values;
  }

 private:
  ArraySummary summary_;
};

}  // namespace

std::unique_ptr<Column> open_shard_column(const PackedColumn& packed, const OpenOptions& options) {
  const bool is_pcm = packed.encoding == CellEncoding::kPcm16 || packed.encoding == CellEncoding::kFloat32 ||
                      packed.encoding == CellEncoding::kPcm;
  const std::string codec(is_pcm ? name_of(packed.encoding) : "");
  ShardSet cells(packed.folder, packed.shards, codec, options);
  if (is_pcm) return std::make_unique<ShardSamples>(std::move(cells), packed.encoding);
  if (packed.encoding == CellEncoding::kAudioFile)
    return std::make_unique<ShardAudioFiles>(cells, packed.folder, options);
  if (packed.encoding == CellEncoding::kUtf8) return std::make_unique<ShardText>(std::move(cells));
  if (packed.encoding == CellEncoding::kNpy)
    return std::make_unique<ShardNpyArrays>(std::move(cells), packed.arrays);
  return std::make_unique<ShardRawArrays>(std::move(cells), packed.arrays);
}

std::shared_ptr<const Metas> open_shard_metas(const PackedColumn& packed, std::vector<FieldSummary> fields,
                                              const OpenOptions& options) {
  return std::make_shared<ShardMetas>(ShardSet(packed.folder, packed.shards, "", options), std::move(fields));
}

}  // namespace shardwave
