#include "shardwave/dataio/formats/hdf5/array_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <stdexcept>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/columns/row_checks.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/box_runs.h"
#include "shardwave/dataio/formats/hdf5/chunk_filters.h"

namespace shardwave {
namespace {

struct ArrayRecord {
  TextRef key;
  /// In "lengths": the shape, then the shape of a chunk.
  std::uint64_t first_length = 0;
  std::uint64_t first_chunk = 0;
  std::uint64_t chunks = 0;
  ArrayEncoding encoding;
  std::uint8_t axes = 0;
};

/// A contiguous array has one of these, which is read as equal chunks that follow each other.
struct ChunkRecord {
  std::uint64_t number = 0;
  ChunkPlace place;
  std::uint64_t cells_before = 0;
  std::uint64_t bytes_before = 0;
};

/// A chunk that several rows share. The first thread to want it decodes it while the others wait.
struct SharedChunk {
  std::mutex mutex;
  std::optional<Array> values;
};

/// What keeping a chunk costs beside its values.
constexpr std::uint64_t kTableEntryBytes = 512;

/// Such an array has the identity that it has where libhdf5 reads it through a plug-in, which omits its
/// chunks.
bool has_plug_in_filter(const ArrayEncoding& encoding) {
  return std::ranges::any_of(encoding.filters, [](ChunkFilter filter) {
    return filter == ChunkFilter::kZstd || filter == ChunkFilter::kBlosc;
  });
}

}  // namespace

ArrayTableWriter::ArrayTableWriter(IndexWriter& writer, const Hdf5File& file, std::uint64_t file_bytes)
    : writer_(writer), file_(file), file_bytes_(file_bytes) {}

std::uint64_t ArrayTableWriter::add(const Hdf5Array& array, bool by_row) {
  const std::uint64_t first_chunk = chunks_;
  const std::uint64_t first_identified = identified_.chunks;
  const std::uint64_t whole_bytes = count_values(array.shape) * size_of(array.encoding.dtype);
  Shape chunk_shape = array.shape;
  if (array.encoding.layout == ArrayLayout::kContiguous) {
    if (by_row) chunk_shape[0] = 1;
    add_chunk(array, 0, {.offset = array.offset, .size = whole_bytes}, by_row ? array.shape[0] : 1);
  } else if (array.encoding.layout == ArrayLayout::kChunked) {
    chunk_shape = array.chunk_shape;
    largest_chunk_bytes_ = std::max<std::uint64_t>(
        largest_chunk_bytes_, bytes_in_file(array.encoding.dtype, chunk_shape, file_.path()));
    file_.list_chunks(
        array, [&](std::uint64_t number, const ChunkPlace& place) { add_chunk(array, number, place, 1); });
  } else {
    bytes_ += std::min(whole_bytes, file_bytes_);
  }
  if (array.encoding.layout == ArrayLayout::kOther || has_plug_in_filter(array.encoding))
    identified_.bytes += std::min(whole_bytes, file_bytes_);
  SectionWriter& lengths = writer_.section("lengths");
  const ArrayRecord record{.key = writer_.section("keys").add_text(array.key),
                           .first_length = lengths.size() / sizeof(std::int64_t),
                           .first_chunk = first_chunk,
                           .chunks = chunks_ - first_chunk,
                           .encoding = array.encoding,
                           .axes = static_cast<std::uint8_t>(array.shape.size())};
  writer_.section("arrays").add(record);
  lengths.append(std::as_bytes(std::span(array.shape)));
  lengths.append(std::as_bytes(std::span(chunk_shape)));
  ArrayRecord identified = record;
  identified.first_chunk = first_identified;
  identified.chunks = identified_.chunks - first_identified;
  if (has_plug_in_filter(array.encoding))
    identified.encoding = {.dtype = array.encoding.dtype, .big_endian = array.encoding.big_endian};
  identity_.add(record_bytes(identified));
  identity_.add(bytes_of(array.key));
  identity_.add(std::as_bytes(std::span(array.shape)));
  return arrays_++;
}

void ArrayTableWriter::add_chunk(const Hdf5Array& array, std::uint64_t number, const ChunkPlace& place,
                                 std::uint64_t cells) {
  if (place.offset > file_bytes_ || place.size > file_bytes_ - place.offset) {
    throw DataError({.file = file_.path()},
                    fmt::format("has {} bytes, but '{}' needs {} from byte {}", file_bytes_,
                                excerpt(array.key), place.size, place.offset),
                    "it is cut short or damaged, so copy it again");
  }
  const ChunkRecord record{.number = number, .place = place, .cells_before = cells_, .bytes_before = bytes_};
  writer_.section("chunks").add(record);
  ++chunks_;
  cells_ += cells;
  bytes_ += place.size;
  if (has_plug_in_filter(array.encoding)) return;
  identity_.add(record_bytes(ChunkRecord{number, place, identified_.cells, identified_.bytes}));
  identified_ = {identified_.chunks + 1, identified_.cells + cells, identified_.bytes + place.size};
}

Json ArrayTableWriter::summary() const {
  return {{"identity", checksum(record_bytes(file_bytes_), identity_.value())},
          {"bytes", bytes_},
          {"largest_chunk_bytes", largest_chunk_bytes_}};
}

struct ArrayTable::State {
  State(std::string file, FileStamp file_stamp, IndexPtr opened)
      : path(std::move(file)),
        stamp(file_stamp),
        index(std::move(opened)),
        identity(noted("identity")),
        address(checksum(real_path(path).native(), identity)),
        shared_chunks(std::max<std::uint64_t>(
            1, kChunkCacheBytes / (noted("largest_chunk_bytes") + kTableEntryBytes))) {}

  std::uint64_t noted(const char* name) const { return index->summary().at("arrays").at(name); }

  const Hdf5File& library_file() {
    if (stamp_of(path) != stamp) throw_changed_after_indexing(path);
    const std::scoped_lock lock(opening);
    return through_library ? *through_library : through_library.emplace(path);
  }

  std::string path;
  FileStamp stamp;
  IndexPtr index;
  std::uint64_t identity;
  std::uint64_t address;
  Recent<SharedChunk> shared_chunks;
  std::mutex opening;
  std::optional<Hdf5File> through_library;
};

/// One read of one box.
class ArrayTable::Reader {
 public:
  Reader(State& table, std::uint64_t array, const Box& box, const Storage& storage)
      : table_(table),
        record_(table.index->records<ArrayRecord>("arrays")[array]),
        box_(box),
        storage_(storage),
        value_bytes_(size_of(record_.encoding.dtype)) {
    const auto lengths = table.index->records<std::int64_t>("lengths");
    shape_ = lengths.range(record_.first_length, record_.axes);
    chunk_shape_ = lengths.range(record_.first_length + record_.axes, record_.axes);
    chunk_bytes_ = count_values(chunk_shape_) * value_bytes_;
  }

  void read(std::span<std::byte> out) const {
    if (out.size() != count_values(box_.count) * value_bytes_)
      throw std::logic_error("ArrayTable: the room is not of the box's size");
    if (out.empty()) return;
    if (record_.encoding.layout == ArrayLayout::kOther) {
      table_.library_file().read(key(), box_, out);
    } else {
      for_each_overlap(shape_, chunk_shape_, box_, [&](std::uint64_t chunk, const Overlap& overlap) {
        read_overlap(chunk, BoxRuns(overlap, chunk_shape_, box_.count, value_bytes_), out.data());
      });
    }
    if (record_.encoding.big_endian) swap_byte_order(record_.encoding.dtype, out);
  }

  void will_read() const {
    if (count_values(box_.count) == 0 || record_.encoding.layout == ArrayLayout::kOther) return;
    for_each_overlap(shape_, chunk_shape_, box_, [&](std::uint64_t number, const Overlap& overlap) {
      const std::optional<ChunkRecord> chunk = find(number);
      if (!chunk) return;
      const BoxRuns runs(overlap, chunk_shape_, box_.count, value_bytes_);
      const bool is_filtered = record_.encoding.filters != ChunkFilters{};
      open(*chunk)->will_read(is_filtered ? 0 : runs.first_byte(),
                              is_filtered ? chunk->place.size : runs.span_bytes());
    });
  }

 private:
  std::string key() const { return std::string(record_.key.in(table_.index->records<char>("keys"))); }

  std::optional<ChunkRecord> find(std::uint64_t number) const {
    const auto chunks =
        table_.index->records<ChunkRecord>("chunks").range(record_.first_chunk, record_.chunks);
    if (record_.encoding.layout == ArrayLayout::kContiguous) {
      const std::uint64_t skipped = number * chunk_bytes_;
      return ChunkRecord{.place = {.offset = chunks[0].place.offset + skipped, .size = chunk_bytes_},
                         .cells_before = chunks[0].cells_before + number,
                         .bytes_before = chunks[0].bytes_before + skipped};
    }
    if (number < chunks.size() && chunks[number].number == number) return chunks[number];
    const auto found = std::ranges::lower_bound(chunks, number, {}, &ChunkRecord::number);
    return found != chunks.end() && found->number == number ? std::optional(*found) : std::nullopt;
  }

  ByteSourcePtr open(const ChunkRecord& chunk) const {
    return storage_.open({.file = table_.path,
                          .offset = chunk.place.offset,
                          .size = chunk.place.size,
                          .stamp = table_.stamp,
                          .address = {table_.address, chunk.cells_before, chunk.bytes_before}});
  }

  Array decode(const ChunkRecord& chunk, std::span<std::byte> room = {}) const {
    const Array stored(DType::kUInt8, {static_cast<std::int64_t>(chunk.place.size)});
    open(chunk)->read(0, stored.bytes());
    try {
      return decode_chunk(stored, record_.encoding, chunk.place.skipped_filters, chunk_bytes_, room);
    } catch (const DataError& error) {
      throw DataError(
          {.file = table_.path},
          fmt::format("the chunk of '{}' at byte {} {}", excerpt(key()), chunk.place.offset, error.finding()),
          error.remedy());
    }
  }

  Array decode_once(const ChunkRecord& chunk) const {
    const auto shared =
        table_.shared_chunks.get(chunk.cells_before, [] { return std::make_shared<SharedChunk>(); });
    const std::scoped_lock lock(shared->mutex);
    if (!shared->values) shared->values = decode(chunk);
    return *shared->values;
  }

  void read_overlap(std::uint64_t number, const BoxRuns& runs, std::byte* out) const {
    const auto copy_from = [&](const Array& values, std::uint64_t skipped) {
      runs.for_each([&](std::uint64_t from, std::uint64_t to) {
        std::memcpy(out + to, &values.bytes()[from - skipped], runs.run_bytes());
      });
    };
    // Below this, one read of all that lies between the runs beats a system call for each.
    constexpr std::uint64_t kLongRunBytes = 4096;
    const std::optional<ChunkRecord> chunk = find(number);
    if (!chunk) {
      runs.for_each([&](std::uint64_t, std::uint64_t to) {
        for (std::uint64_t at = 0; at < runs.run_bytes(); at += value_bytes_)
          std::memcpy(out + to + at, record_.encoding.fill.data(), value_bytes_);
      });
    } else if (record_.encoding.filters != ChunkFilters{} && runs.run_bytes() == chunk_bytes_) {
      runs.for_each([&](std::uint64_t, std::uint64_t to) {
        const Array values = decode(*chunk, {out + to, chunk_bytes_});
        if (values.bytes().data() != out + to) copy_from(values, 0);
      });
    } else if (record_.encoding.filters != ChunkFilters{}) {
      copy_from(chunk_shape_[0] > box_.count[0] ? decode_once(*chunk) : decode(*chunk), 0);
    } else if (runs.run_bytes() >= std::min(kLongRunBytes, runs.span_bytes())) {
      const ByteSourcePtr bytes = open(*chunk);
      runs.for_each(
          [&](std::uint64_t from, std::uint64_t to) { bytes->read(from, {out + to, runs.run_bytes()}); });
    } else {
      const Array span(DType::kUInt8, {static_cast<std::int64_t>(runs.span_bytes())});
      open(*chunk)->read(runs.first_byte(), span.bytes());
      copy_from(span, runs.first_byte());
    }
  }

  State& table_;
  const ArrayRecord& record_;
  const Box& box_;
  const Storage& storage_;
  std::size_t value_bytes_;
  Lengths shape_;
  Lengths chunk_shape_;
  std::uint64_t chunk_bytes_ = 0;
};

ArrayTable::ArrayTable(const Hdf5Index& index)
    : state_(std::make_unique<State>(absolute_path(index.path), index.stamp, index.index)) {}

ArrayTable::~ArrayTable() = default;

Array ArrayTable::read(std::uint64_t array, const Box& box, const Storage& storage) const {
  Array values(dtype(array), box.count);
  read_into(array, box, storage, values.bytes());
  return values;
}

void ArrayTable::read_into(std::uint64_t array, const Box& box, const Storage& storage,
                           std::span<std::byte> out) const {
  Reader(*state_, array, box, storage).read(out);
}

void ArrayTable::will_read(std::uint64_t array, const Box& box, const Storage& storage) const {
  Reader(*state_, array, box, storage).will_read();
}

DType ArrayTable::dtype(std::uint64_t array) const {
  return state_->index->records<ArrayRecord>("arrays")[array].encoding.dtype;
}

std::uint64_t ArrayTable::identity() const { return state_->identity; }
std::uint64_t ArrayTable::stored_bytes() const { return state_->noted("bytes"); }

}  // namespace shardwave
