#include "shardwave/dataio/formats/lhotse/feature_pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/lilcom.h"
#include "shardwave/dataio/arrays/stretch.h"
#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr const char* kStoreAgain = "compute and store the features again";

void check_matrix(DType dtype, const Shape& shape, std::int64_t bins, const std::string& file) {
  if (shape.size() == 2 && shape[1] == bins && dtype < DType::kComplex64) return;
  throw DataError({.file = file},
                  fmt::format("holds {} ({}) where real features of (frames, {}) are expected",
                              name_of(dtype), fmt::join(shape, ", "), bins),
                  kStoreAgain);
}

/// The key is the first offset, and then the size of each chunk.
std::vector<FileRange> chunky_ranges(const std::string& key, const std::string& file) {
  std::vector<FileRange> ranges;
  std::uint64_t end = 0;
  for (const auto part : std::views::split(key, ',')) {
    const auto number = parse_whole<std::uint64_t>(std::string_view(part.begin(), part.end()));
    if (!number)
      throw DataError({.file = file}, fmt::format("has no features '{}'", excerpt(key)), "fix the row");
    if (part.begin() != key.begin()) ranges.push_back({end, *number});
    end += *number;
  }
  return ranges;
}

std::vector<FeaturePiece> needed_chunks(const std::vector<FileRange>& chunks, std::int64_t chunk_frames,
                                        const FeaturePlan& plan) {
  std::vector<FeaturePiece> pieces;
  for (std::int64_t i = plan.first / chunk_frames;
       i < std::ssize(chunks) && i * chunk_frames < plan.first + plan.stored_frames; ++i) {
    const FileRange& chunk = chunks[static_cast<std::size_t>(i)];
    pieces.push_back({chunk.offset, chunk.size, i * chunk_frames});
  }
  return pieces;
}

std::vector<FeaturePiece> hdf5_pieces(const Hdf5File& file, const FeaturePlan& plan) {
  if (plan.storage == FeatureStorage::kNumpyHdf5) {
    const Hdf5Array array = file.describe(plan.key);
    check_matrix(array.encoding.dtype, array.shape, plan.bins, file.path());
    if (array.encoding.layout != ArrayLayout::kContiguous || array.encoding.big_endian) {
      throw DataError({.file = file.path()},
                      fmt::format("'{}' is not stored as Lhotse stores it", excerpt(plan.key)), kStoreAgain);
    }
    return {{array.offset, array_bytes(array.encoding.dtype, array.shape), 0,
             static_cast<std::int64_t>(array.encoding.dtype)}};
  }
  constexpr double kWhole = 1e15;
  const double chunk_frames = plan.storage == FeatureStorage::kLilcomHdf5
                                  ? kWhole
                                  : file.number("__LHOTSE_INTERNAL_CHUNK_SIZE__").value_or(0);
  if (!(chunk_frames >= 1 && chunk_frames <= kWhole))
    throw DataError({.file = file.path()}, "does not state the size of its chunks", kStoreAgain);
  return needed_chunks(file.locate_byte_strings(plan.key), static_cast<std::int64_t>(chunk_frames), plan);
}

/// Its `shape` has the frames that the bytes hold.
RawArray plain_frames(ByteSourcePtr bytes, DType dtype, std::int64_t bins) {
  const auto frames = static_cast<std::int64_t>(bytes->size() / size_of(dtype)) / bins;
  return {std::move(bytes), dtype, {frames, bins}};
}

Stretch frames_within(const Shape& shape, std::int64_t first, std::int64_t count) {
  first = std::min(first, shape[0]);
  return {0, first, std::min(count, shape[0] - first)};
}

}  // namespace

std::vector<FeaturePiece> FeatureLocator::pieces_of(const FeaturePlan& plan, const std::string& file,
                                                    std::uint64_t file_bytes) const {
  constexpr std::int64_t kChunkyFrames = 500;
  if (plan.storage == FeatureStorage::kLilcomFile) return {{0, file_bytes}};
  if (plan.storage == FeatureStorage::kNumpyFile) return {{0, file_bytes, 0, FeaturePiece::kNpy}};
  std::vector<FeaturePiece> pieces =
      plan.storage == FeatureStorage::kLilcomChunky
          ? needed_chunks(chunky_ranges(plan.key, file), kChunkyFrames, plan)
          : hdf5_pieces(
                *hdf5_files_.get(checksum(file), [&] { return std::make_shared<const Hdf5File>(file); }),
                plan);
  const auto is_outside = [&](const FeaturePiece& piece) {
    return piece.offset > file_bytes || piece.size > file_bytes - piece.offset;
  };
  if (pieces.empty() || std::ranges::any_of(pieces, is_outside))
    throw DataError({.file = file}, "ends before the cut's features", "copy it again, or store them anew");
  return pieces;
}

Array read_piece(const ByteSourcePtr& file, const FeaturePiece& piece, std::int64_t bins, std::int64_t first,
                 std::int64_t count) {
  const ByteSourcePtr bytes = part_of(file, piece.offset, piece.size, file->name());
  if (piece.coding >= 0) {
    const RawArray plain = plain_frames(bytes, static_cast<DType>(piece.coding), bins);
    return to_float32(plain.read(frames_within(plain.shape, first, count)));
  }
  const Array all = piece.coding == FeaturePiece::kNpy
                        ? ArrayFile(bytes).read()
                        : decompress_lilcom(bytes->read_text(0, piece.size), file->name());
  check_matrix(all.dtype(), all.shape(), bins, file->name());
  return to_float32(slice(all, frames_within(all.shape(), first, count)));
}

void will_read_piece(const ByteSource& file, const FeaturePiece& piece, std::int64_t bins, std::int64_t first,
                     std::int64_t count) {
  if (piece.coding < 0) {
    file.will_read(piece.offset, piece.size);
    return;
  }
  const std::uint64_t frame_bytes =
      static_cast<std::uint64_t>(bins) * size_of(static_cast<DType>(piece.coding));
  file.will_read(piece.offset + (static_cast<std::uint64_t>(first) * frame_bytes),
                 static_cast<std::uint64_t>(count) * frame_bytes);
}

}  // namespace shardwave
