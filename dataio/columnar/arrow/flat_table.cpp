#include "shardwave/dataio/columnar/arrow/flat_table.h"

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {

FlatTable FlatTable::root_of(std::string_view buffer) {
  return {buffer, little_endian(part_in(buffer, 0, 4))};
}

FlatTable::FlatTable(std::string_view buffer, std::uint64_t position) : buffer_(buffer), position_(position) {
  const std::uint64_t layout =
      position - static_cast<std::uint64_t>(signed_little_endian(part_in(buffer, position, 4)));
  // The layout starts with its own size and the table's.
  Cursor in(part_in(buffer, layout, little_endian(part_in(buffer, layout, 2))));
  in.take(4);
  offsets_ = in.rest();
}

std::uint64_t FlatTable::position_of(int field) const {
  const auto at = 2 * static_cast<std::uint64_t>(field);
  const std::uint64_t offset = at + 2 <= offsets_.size() ? little_endian(offsets_.substr(at, 2)) : 0;
  return offset == 0 ? 0 : position_ + offset;
}

std::uint64_t FlatTable::follow(std::uint64_t position) const {
  return position + little_endian(part_in(buffer_, position, 4));
}

std::int64_t FlatTable::number(int field, std::uint64_t bytes, std::int64_t otherwise) const {
  const std::uint64_t position = position_of(field);
  return position == 0 ? otherwise : signed_little_endian(part_in(buffer_, position, bytes));
}

std::string_view FlatTable::items(int field, std::uint64_t item_bytes) const {
  if (position_of(field) == 0) return {};
  const std::uint64_t start = follow(position_of(field));
  return part_in(buffer_, start + 4, little_endian(part_in(buffer_, start, 4)) * item_bytes);
}

std::optional<FlatTable> FlatTable::find_table(int field) const {
  if (position_of(field) == 0) return std::nullopt;
  return FlatTable(buffer_, follow(position_of(field)));
}

FlatTable FlatTable::table(int field) const {
  const std::optional<FlatTable> found = find_table(field);
  if (!found) throw_damaged("its metadata lacks a field");
  return *found;
}

std::vector<FlatTable> FlatTable::tables(int field) const {
  const std::string_view offsets = items(field, 4);
  std::vector<FlatTable> all;
  for (std::uint64_t at = 0; at < offsets.size(); at += 4)
    all.push_back({buffer_, follow(static_cast<std::uint64_t>(&offsets[at] - buffer_.data()))});
  return all;
}

}  // namespace shardwave::columnar
