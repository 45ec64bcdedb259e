#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/columnar/arrow/arrow_array.h"
#include "shardwave/dataio/columnar/arrow/arrow_file.h"

namespace shardwave::columnar {
namespace {

/// The arrays on the way from the rows of a slab to their leaf, with all but the leaf loaded.
class ArrowSlab {
 public:
  ArrowSlab(const ByteSource& file, Cursor plan)
      : rows{plan.varint(), plan.varint()},
        values(rows),
        arrays_(ArrowArray::take_from(plan)),
        top_(file, arrays_) {
    for (leaf = &top_; !leaf->array().children.empty(); leaf = &leaf->child(0)) {
      values = leaf->load(values);
      (leaf->array().layout == ArrayLayout::kStruct ? structs_ : lists).push_back(leaf);
    }
  }

  bool lies_in_a_null(std::uint64_t row) const {
    return std::ranges::any_of(structs_, [&](const ArrayReader* outer) { return outer->is_null(row); });
  }

  Range rows;
  /// Those that the rows have in the leaf.
  Range values;
  std::vector<ArrayReader*> lists;
  ArrayReader* leaf = nullptr;

 private:
  ArrowArray arrays_;
  ArrayReader top_;
  std::vector<ArrayReader*> structs_;
};

/// Adds the length that these lists share to the shape, and returns their items.
Range descend(const ArrayReader& lists, Range some, NumberList& row) {
  row.shape.push_back(0);
  if (some.size == 0 || (some.size == 1 && lists.is_null(some.offset))) return {};
  const Range first = lists.items(some.offset);
  for (std::uint64_t i = some.offset; i < some.end(); ++i) {
    if (lists.items(i).size != first.size || (first.size > 0 && lists.is_null(i))) {
      row.flaw = NumberList::Flaw::kRagged;
      return {};
    }
  }
  row.shape.back() = static_cast<std::int64_t>(first.size);
  return {first.offset, first.size * some.size};
}

}  // namespace

void scan_arrow_blobs(const ByteSource& file, std::string_view plan, const TakeBlob& take) {
  ArrowSlab slab(file, Cursor(plan.substr(1)));
  slab.leaf->load(slab.values);
  for (std::uint64_t row = slab.rows.offset; row < slab.rows.end(); ++row) {
    if (slab.lies_in_a_null(row) || slab.leaf->is_null(row)) {
      take(std::nullopt);
    } else {
      const std::string_view bytes = slab.leaf->value(row);
      take(Blob{bytes, slab.leaf->place_of_value()});
    }
  }
}

void scan_arrow_lists(const ByteSource& file, std::string_view plan, const TakeList& take) {
  ArrowSlab slab(file, Cursor(plan.substr(1)));
  slab.leaf->load_nulls(slab.values);
  const bool has_nulls = slab.leaf->array().buffers.front().size > 0;
  for (std::uint64_t row = slab.rows.offset; row < slab.rows.end(); ++row) {
    NumberList list;
    Range items{row, slab.lies_in_a_null(row) ? 0U : 1U};
    for (const ArrayReader* lists : slab.lists) items = descend(*lists, items, list);
    for (std::uint64_t i = items.offset; has_nulls && i < items.end(); ++i) {
      if (slab.leaf->is_null(i)) list.flaw = NumberList::Flaw::kNulls;
    }
    if (items.size > 0) list.pieces = {{.count = items.size, .place = slab.leaf->place_of(items)}};
    take(std::move(list));
  }
}

}  // namespace shardwave::columnar
