#include "shardwave/dataio/columnar/list_rows.h"

#include <fmt/core.h>

#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {
namespace {

void note_list(const std::string& column, const NumberList& list, RowNotes& notes) {
  if (list.flaw != NumberList::Flaw::kNone) {
    const bool has_nulls = list.flaw == NumberList::Flaw::kNulls;
    notes.add_fault(fmt::format("its '{}' has {}, so it is no array", column,
                                has_nulls ? "nulls among its numbers" : "lists of several lengths"),
                    "fill it up, or remove the row");
    return;
  }
  std::string note;
  put_varint(note, list.shape.size());
  for (const std::int64_t length : list.shape) put_varints(note, length);
  for (const ListPiece& piece : list.pieces) {
    put_varints(note, piece.packing, piece.skipped, piece.count, piece.bits);
    put_text(note, piece.place);
    put_text(note, piece.dictionary_place);
  }
  notes.add(note);
}

SlabScanner list_scanner(const std::string& column) {
  return {"lists-1", [column](const ByteSource& file, std::string_view plan, RowNotes& notes) {
            scan_lists(file, plan, [&](const NumberList& list) { note_list(column, list, notes); });
          }};
}

Shape take_shape(Cursor& note) {
  Shape shape;
  for (std::uint64_t left = note.varint(); left > 0; --left)
    shape.push_back(static_cast<std::int64_t>(note.varint()));
  return shape;
}

/// A row, and what has to be read of it for a stretch.
struct WantedNumbers {
  WantedNumbers(std::string_view note, StretchOrAll stretch) : rest(stretch) {
    Cursor in(note);
    shape = list.shape = take_shape(in);
    while (!in.is_done()) {
      list.pieces.push_back({static_cast<ListPiece::Packing>(in.byte()), in.varint(), in.varint(),
                             in.varint(), std::string(in.text()), std::string(in.text())});
    }
    const auto product = [&](std::size_t first, std::size_t end) {
      std::uint64_t count = 1;
      for (std::size_t axis = first; axis < end; ++axis) count *= static_cast<std::uint64_t>(shape[axis]);
      return count;
    };
    if (stretch && product(0, stretch->axis) == 1) {
      numbers.offset = static_cast<std::uint64_t>(stretch->first) * product(stretch->axis + 1, shape.size());
      shape[stretch->axis] = stretch->count;
      rest.reset();
    }
    numbers.size = product(0, shape.size());
  }

  NumberList list;
  Range numbers;
  /// Of those numbers, and what is left to cut from them.
  Shape shape;
  StretchOrAll rest;
};

}  // namespace

ListRows::ListRows(SetPtr set, const StoredColumn& column, const OpenOptions& options)
    : scans_(std::move(set), column, list_scanner(column.role.name), options),
      dtype_(dtype_for(column.role.type).value()) {}

Shape ListRows::shape(std::uint64_t row) const {
  const SlabScans::Note note = scans_.note(row);
  Cursor in(note.bytes);
  return take_shape(in);
}

Array ListRows::read(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const {
  const SlabScans::Note note = scans_.note(row);
  const WantedNumbers wanted(note.bytes, stretch);
  const ByteSourcePtr file = scans_.open_file(note, storage);
  const std::uint32_t width = scans_.column().role.type.bytes;
  const NumbersOfRow numbers{wanted.list, file, scans_.memory(), width};
  return in_file(file->name(), [&] {
    const Array array(dtype_, wanted.shape);
    const std::span<char> out(reinterpret_cast<char*>(array.bytes().data()), array.bytes().size());
    if (const std::size_t narrow = size_of(dtype_); narrow < width) {
      const auto [block, wide] = new_block(wanted.numbers.size * width);
      numbers.read(wanted.numbers.offset, wide);
      for (std::uint64_t i = 0; i < wanted.numbers.size; ++i)
        std::memcpy(&out[i * narrow], &wide[i * width], narrow);
    } else {
      numbers.read(wanted.numbers.offset, out);
    }
    return slice(array, wanted.rest);
  });
}

void ListRows::will_read(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const {
  const SlabScans::Note note = scans_.note(row);
  const WantedNumbers wanted(note.bytes, stretch);
  NumbersOfRow{wanted.list, scans_.open_file(note, storage), scans_.memory(), scans_.column().role.type.bytes}
      .will_read(wanted.numbers);
}

}  // namespace shardwave::columnar
