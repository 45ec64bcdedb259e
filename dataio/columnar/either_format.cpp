#include "shardwave/dataio/columnar/either_format.h"

#include <algorithm>
#include <array>
#include <string>

#include "shardwave/dataio/columnar/arrow/arrow_file.h"
#include "shardwave/dataio/columnar/parquet/parquet_file.h"
#include "shardwave/dataio/columnar/values/faults.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::columnar {
namespace {

bool has_parquet_suffix(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.ends_with(".parquet") || lower.ends_with(".pq") || lower.ends_with(".parq");
}

bool starts_like_parquet(std::string_view head) {
  return head.starts_with("PAR1") || head.starts_with("PARE");
}

bool is_of_parquet(std::string_view plan) {
  return plan.starts_with(static_cast<char>(Slab::Format::kParquet));
}

/// Calls `visit` with each piece that has some of `numbers`, and with those as the piece counts them.
template <class Visit>
void for_each_piece(const NumberList& list, Range numbers, const Visit& visit) {
  std::uint64_t start = 0;
  for (const ListPiece& piece : list.pieces) {
    const std::uint64_t first = std::max(start, numbers.offset);
    const std::uint64_t end = std::min(start + piece.count, numbers.end());
    if (first < end) visit(piece, Range{first - start, end - first});
    start += piece.count;
  }
}

}  // namespace

bool has_columnar_suffix(std::string_view name) {
  const std::string lower = lower_case(name);
  return has_parquet_suffix(name) ||
         std::ranges::any_of(std::array{".arrow", ".arrows", ".ipc", ".feather"},
                             [&](const char* suffix) { return lower.ends_with(suffix); });
}

bool is_columnar_file(std::string_view name, std::string_view head) {
  // A table of text may start with these letters too, but has no zeros.
  const bool is_marked = starts_like_parquet(head) || head.starts_with("ARROW1");
  return has_columnar_suffix(name) || (is_marked && head.find('\0') != std::string_view::npos);
}

std::unique_ptr<ColumnarFile> open_columnar_file(const ByteSourcePtr& file) {
  // Where the name tells, the start is read only to explain a fault.
  const auto refuse_impostor = [](std::string_view head) {
    if (head.starts_with("version https://git-lfs"))
      throw DataError({}, "is a Git LFS pointer", "run `git lfs pull` to get the data");
    if (head.starts_with("FEA1")) throw_unsupported("the first version of Feather");
  };
  try {
    const bool is_parquet = has_parquet_suffix(file->name()) || (!has_columnar_suffix(file->name()) &&
                                                                 starts_like_parquet(file->read_text(0, 4)));
    return is_parquet ? open_parquet(file) : open_arrow(file);
  } catch (const DataError&) {
    const std::string head = file->read_text(0, 32);
    refuse_impostor(head);
    if (has_parquet_suffix(file->name()) && head.starts_with("ARROW1")) return open_arrow(file);
    if (!has_parquet_suffix(file->name()) && starts_like_parquet(head)) return open_parquet(file);
    throw;
  }
}

void scan_blobs(const ByteSource& file, std::string_view plan, const TakeBlob& take) {
  (is_of_parquet(plan) ? scan_parquet_blobs : scan_arrow_blobs)(file, plan, take);
}

void scan_lists(const ByteSource& file, std::string_view plan, const TakeList& take) {
  (is_of_parquet(plan) ? scan_parquet_lists : scan_arrow_lists)(file, plan, take);
}

void NumbersOfRow::read(std::uint64_t first, std::span<char> out) const {
  const auto all_at = [&](const std::string& place) {
    if (place.empty()) return Block();
    const ByteSourcePtr bytes = open_place(place, file, memory);
    return read_block(*bytes, {0, bytes->size()});
  };
  for_each_piece(list, {first, out.size() / width}, [&](const ListPiece& piece, Range own) {
    const std::span<char> part = out.first(own.size * width);
    if (piece.packing == ListPiece::Packing::kPlain) {
      open_place(piece.place, file, memory)->read(own.offset * width, std::as_writable_bytes(part));
    } else {
      unpack_list_piece(piece, all_at(piece.place).bytes, all_at(piece.dictionary_place).bytes, width,
                        own.offset, part);
    }
    out = out.subspan(part.size());
  });
  require(out.empty(), "a list has too few values");
}

void NumbersOfRow::will_read(Range numbers) const {
  for_each_piece(list, numbers, [&](const ListPiece& piece, Range own) {
    if (piece.packing == ListPiece::Packing::kPlain) {
      open_place(piece.place, file, memory)->will_read(own.offset * width, own.size * width);
      return;
    }
    for (const std::string* place : {&piece.place, &piece.dictionary_place}) {
      if (place->empty()) continue;
      const ByteSourcePtr bytes = open_place(*place, file, memory);
      bytes->will_read(0, bytes->size());
    }
  });
}

}  // namespace shardwave::columnar
