#include "shardwave/dataio/formats/hdf5/hdf5_layout.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/glance.h"
#include "shardwave/dataio/formats/hdf5/byte_strings.h"
#include "shardwave/dataio/formats/hdf5/chunk_filters.h"
#include "shardwave/dataio/formats/hdf5/driver.h"
#include "shardwave/dataio/formats/hdf5/hdf5_types.h"
#include "shardwave/dataio/formats/hdf5/outside_data.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {
namespace {

/// kNone for one that is left to the library.
ChunkFilter filter_at(const Hdf5Object& object, hid_t creation, unsigned position, std::size_t value_bytes) {
  unsigned flags = 0;
  unsigned first_setting = 0;
  std::size_t settings = 1;
  std::array<char, 64> name{};
  const H5Z_filter_t number = object.checked(H5(H5Pget_filter2)(
      creation, position, &flags, &settings, &first_setting, name.size() - 1, name.data(), nullptr));
  if (number == H5Z_FILTER_DEFLATE) return ChunkFilter::kDeflate;
  if (number == H5Z_FILTER_FLETCHER32) return ChunkFilter::kFletcher32;
  if (number == H5Z_FILTER_SHUFFLE && first_setting == value_bytes) return ChunkFilter::kShuffle;
  if (number == kLzfFilter) return ChunkFilter::kLzf;
  if (number == kZstdFilter) return ChunkFilter::kZstd;
  if (number == kBloscFilter) return ChunkFilter::kBlosc;
  if (H5(H5Zfilter_avail)(number) > 0) return ChunkFilter::kNone;
  // Not a DataError: the data is sound, so its rows must not be skipped.
  const std::string_view label(name.data(), std::strcspn(name.data(), ";:"));
  throw IoError(
      {.file = object.file()},
      fmt::format("'{}' needs the HDF5 filter {} (number {}), which is not installed", excerpt(object.key()),
                  label.empty() ? "without a name" : label, number),
      "point HDF5_PLUGIN_PATH at its plug-in, or save the array with gzip, lzf, Zstandard or Blosc");
}

/// Empty unless we can undo them all.
std::optional<ChunkFilters> own_filters(const Hdf5Object& object, hid_t creation, std::size_t value_bytes) {
  std::vector<ChunkFilter> found(object.checked(H5(H5Pget_nfilters)(creation)));
  for (unsigned i = 0; i < found.size(); ++i) found[i] = filter_at(object, creation, i, value_bytes);
  ChunkFilters filters{};
  if (found.size() > filters.size() || std::ranges::count(found, ChunkFilter::kNone) > 0 ||
      std::ranges::count_if(found, compresses) > 1) {
    return std::nullopt;
  }
  std::ranges::copy(found, filters.begin());
  return filters;
}

std::uint64_t written_chunks(const Hdf5Object& object) {
  hsize_t count = 0;
  object.checked(H5(H5Dget_num_chunks)(object.id(), *object.space(), &count));
  return count;
}

Shape chunk_grid(const Hdf5Array& array) {
  Shape grid(array.shape.size());
  std::ranges::transform(
      array.shape, array.chunk_shape, grid.begin(),
      [](std::int64_t length, std::int64_t chunk) { return (length + chunk - 1) / chunk; });
  return grid;
}

ArrayLayout describe_contiguous(const Hdf5Object& object, hid_t creation, Hdf5Array& array) {
  if (H5(H5Pget_external_count)(creation) != 0 || H5(H5Dget_storage_size)(object.id()) == 0)
    return ArrayLayout::kOther;
  array.offset = H5(H5Dget_offset)(object.id());
  return ArrayLayout::kContiguous;
}

ArrayLayout describe_chunked(const Hdf5Object& object, hid_t creation, Hdf5Array& array) {
  std::array<hsize_t, H5S_MAX_RANK> lengths{};
  const int axes = object.checked(H5(H5Pget_chunk)(creation, lengths.size(), lengths.data()));
  array.chunk_shape.assign(lengths.begin(), lengths.begin() + axes);
  if (array.chunk_shape.size() != array.shape.size() || std::ranges::count(array.chunk_shape, 0) > 0)
    object.refuse("has chunks that do not fit its shape", "the file is damaged, so copy it again");

  unsigned chunk_options = 0;
  object.checked(H5(H5Pget_chunk_opts)(creation, &chunk_options));
  // Every possible chunk is looked up, which a vast array that is nearly empty would make endless.
  constexpr std::uint64_t kMostGaps = 1U << 20U;
  const std::uint64_t possible = count_values(chunk_grid(array));
  if (chunk_options != 0 || (possible > kMostGaps && possible - kMostGaps > 4 * written_chunks(object)))
    return ArrayLayout::kOther;

  H5D_fill_value_t fill{};
  H5D_fill_time_t fill_time{};
  object.checked(H5(H5Pfill_value_defined)(creation, &fill));
  object.checked(H5(H5Pget_fill_time)(creation, &fill_time));
  if (fill == H5D_FILL_VALUE_USER_DEFINED && fill_time != H5D_FILL_TIME_NEVER)
    object.checked(H5(H5Pget_fill_value)(creation, *object.type(), array.encoding.fill.data()));
  return ArrayLayout::kChunked;
}

constexpr std::uint64_t kMostGlancedBytes = 1U << 22U;

/// The first values along the last axis, as many as fit. Empty if they cannot be read.
std::string first_values(const Hdf5Object& array, hid_t type, std::uint64_t most_values) {
  const Shape shape = array.shape();
  const std::vector<hsize_t> start(shape.size());
  std::vector<hsize_t> count(shape.size(), 1);
  const hsize_t values = shape.empty() ? 1 : std::min<hsize_t>(shape.back(), most_values);
  const Hdf5Id stored = array.space();
  if (!shape.empty()) {
    count.back() = values;
    H5(H5Sselect_hyperslab)(*stored, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  }
  const Hdf5Id wanted(H5(H5Screate_simple)(1, &values, nullptr));
  std::string bytes(values * H5(H5Tget_size)(type), '\0');
  return H5(H5Dread)(array.id(), type, *wanted, *stored, H5P_DEFAULT, bytes.data()) < 0 ? "" : bytes;
}

/// The bytes of the first of a number of sequences of varying length.
std::string first_sequence(const Hdf5Object& array, hid_t type) {
  const Hdf5Id value_type(H5(H5Tget_super)(type));
  if (H5(H5Tdetect_class)(*value_type, H5T_VLEN) != 0) return "";
  const std::string description = first_values(array, type, 1);
  hvl_t sequence{};
  if (description.size() != sizeof sequence) return "";
  std::ranges::copy(description, reinterpret_cast<char*>(&sequence));
  const std::unique_ptr<void, decltype(&H5free_memory)> owner(sequence.p, &H5(H5free_memory));
  return owner
             ? std::string(static_cast<const char*>(sequence.p), sequence.len * H5(H5Tget_size)(*value_type))
             : "";
}

bool is_audio_file(const std::string& bytes) {
  constexpr std::size_t kShortestFile = 44;
  try {
    return bytes.size() >= kShortestFile && looks_like_audio(in_memory("", bytes));
  } catch (const DataError&) {
    return true;  // It starts as one does.
  }
}

[[noreturn]] void refuse_as_clips(const Hdf5Object& array, const char* cause) {
  array.refuse(fmt::format("holds bytes {}", cause),
               "save it as an array of h5py.vlen_dtype('uint8') with a value for each row");
}

/// The references to the heaps that stand for the `count` values of an array with at most one axis.
std::string heap_references(const Hdf5Object& array, hid_t creation, const ByteSource& file,
                            std::uint64_t count) {
  if (count > file.size()) refuse_as_clips(array, "in more rows than the file can hold");
  Hdf5Array chunked{.shape = array.shape()};
  if (H5(H5Pget_layout)(creation) == H5D_CONTIGUOUS &&
      describe_contiguous(array, creation, chunked) == ArrayLayout::kContiguous)
    return file.read_text(chunked.offset, count * kHeapReferenceBytes);
  hsize_t each = 0;
  std::optional<ChunkFilters> filters = own_filters(array, creation, kHeapReferenceBytes);
  // Newer libraries give shuffle no width for these values, and then mark it as skipped in each chunk.
  if (!filters) filters = own_filters(array, creation, 0);
  if (H5(H5Pget_layout)(creation) != H5D_CHUNKED || !filters || H5(H5Pget_chunk)(creation, 1, &each) != 1 ||
      each == 0)
    refuse_as_clips(array, "in a layout that is not read");
  chunked.chunk_shape = {static_cast<std::int64_t>(each)};
  // Any type of that size would do.
  chunked.encoding = {.dtype = DType::kComplex128, .filters = *filters};
  const std::size_t chunk_bytes = each * kHeapReferenceBytes;
  std::string references(count * kHeapReferenceBytes, '\0');
  list_written_chunks(array, chunked, [&](std::uint64_t number, const ChunkPlace& place) {
    const Array stored(DType::kUInt8, {static_cast<std::int64_t>(std::min(place.size, file.size()))});
    file.read(place.offset, stored.bytes());
    const Array plain = decode_chunk(stored, chunked.encoding, place.skipped_filters, chunk_bytes, {});
    text_of(plain.bytes())
        .copy(&references[number * chunk_bytes], references.size() - (number * chunk_bytes));
  });
  return references;
}

}  // namespace

std::vector<FileRange> locate_strings_of(const Hdf5Object& array, const ByteSource& file,
                                         std::uint64_t base) {
  const Hdf5Id type = array.type();
  const Hdf5Id creation(array.checked(H5(H5Dget_create_plist)(array.id())));
  Shape rows = array.shape();
  if (array.is_elsewhere()) refuse_as_clips(array, "in another file");
  if (H5(H5Tget_class)(*type) == H5T_VLEN) {
    if (rows.size() > 1 || H5(H5Tget_size)(*Hdf5Id(H5(H5Tget_super)(*type))) != 1)
      refuse_as_clips(array, "in another form");
    return locate_in_heaps(file, base, heap_references(array, *creation, file, count_values(rows)));
  }
  std::uint64_t size = H5(H5Tget_size)(*type);
  if (H5(H5Tget_class)(*type) == H5T_INTEGER && !rows.empty()) {
    size *= static_cast<std::uint64_t>(rows.back());
    rows.pop_back();
  }
  Hdf5Array place;
  if (rows.size() > 1 || H5(H5Tis_variable_str)(*type) > 0 ||
      H5(H5Pget_layout)(*creation) != H5D_CONTIGUOUS ||
      describe_contiguous(array, *creation, place) != ArrayLayout::kContiguous) {
    refuse_as_clips(array, "of one length that do not lie in one piece");
  }
  if (size == 0 || count_values(rows) > file.size() / size)
    refuse_as_clips(array, "in more rows than the file can hold");
  std::vector<FileRange> ranges;
  ranges.reserve(count_values(rows));
  for (std::uint64_t row = 0; row < count_values(rows); ++row)
    ranges.push_back({place.offset + (row * size), size});
  return ranges;
}

Hdf5Array describe_array(const Hdf5Object& object) {
  const std::optional<NumberType> number = number_type(*object.type());
  if (!number) object.refuse("holds " + type_name(*object.type()), "use an array of numbers");
  Hdf5Array array{.key = object.key(),
                  .encoding = {.dtype = number->dtype, .big_endian = number->big_endian},
                  .shape = object.shape()};
  if (array.shape.empty()) object.refuse("has no axes", "use an array");

  const Hdf5Id creation(object.checked(H5(H5Dget_create_plist)(object.id())));
  const std::optional<ChunkFilters> filters = own_filters(object, *creation, size_of(number->dtype));
  const H5D_layout_t layout = H5(H5Pget_layout)(*creation);
  if (layout == H5D_VIRTUAL || H5(H5Pget_external_count)(*creation) != 0) require_outside_data(object);
  if (!filters || number->converted || object.is_elsewhere()) return array;
  if (layout == H5D_CONTIGUOUS) array.encoding.layout = describe_contiguous(object, *creation, array);
  if (layout == H5D_CHUNKED) {
    array.encoding.filters = *filters;
    array.encoding.layout = describe_chunked(object, *creation, array);
  }
  return array;
}

void list_written_chunks(const Hdf5Object& object, const Hdf5Array& array, const TakeChunk& take) {
  const Shape grid = chunk_grid(array);
  const std::uint64_t possible = count_values(grid);
  const std::uint64_t written = written_chunks(object);
  std::uint64_t found = 0;
  std::vector<hsize_t> corner(grid.size());
  for (std::uint64_t number = 0; number < possible && found < written; ++number) {
    std::uint64_t rest = number;
    for (std::size_t axis = grid.size(); axis-- > 0; rest /= grid[axis])
      corner[axis] = rest % grid[axis] * array.chunk_shape[axis];
    if (const std::optional<ChunkPlace> place = locate_chunk(object.id(), corner.data())) {
      take(number, *place);
      ++found;
    }
  }
  // A lookup that fails looks like a chunk that was never written; the count tells them apart.
  if (found < std::min(written, possible)) {
    object.refuse(fmt::format("lists {} chunks, of which only {} can be found", written, found),
                  "the file is damaged, so copy it again");
  }
}

ArrayContents glance_at_array(const Hdf5Object& array) {
  const Hdf5Id type = array.type();
  const H5T_class_t kind = H5(H5Tget_class)(*type);
  const std::uint64_t value_bytes = H5(H5Tget_size)(*type);
  const auto values = static_cast<double>(count_values(array.shape()));
  if (values == 0 || value_bytes == 0 || H5(H5Tis_variable_str)(*type) > 0) return {};
  if (kind == H5T_VLEN) {
    const std::string first = first_sequence(array, *type);
    const bool is_bytes = H5(H5Tget_size)(*Hdf5Id(H5(H5Tget_super)(*type))) == 1;
    return {.bytes = values * static_cast<double>(first.size()),
            .is_encoded_audio = is_bytes && is_audio_file(first)};
  }
  const bool is_bytes = kind == H5T_OPAQUE || kind == H5T_STRING || (kind == H5T_INTEGER && value_bytes == 1);
  const bool is_audio = is_bytes && value_bytes <= kMostGlancedBytes &&
                        is_audio_file(first_values(array, *type, kMostGlancedBytes / value_bytes));
  return {.bytes = kind == H5T_STRING ? 0 : values * static_cast<double>(value_bytes),
          .is_encoded_audio = is_audio};
}

}  // namespace shardwave
