#include "shardwave/dataio/columnar/file_scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave::columnar {
namespace {

void make_object_of_pairs(Json& pairs) {
  Json object = Json::object();
  for (Json& pair : pairs) {
    if (pair.is_object()) object[plain_text(pair["key"])] = std::move(pair["value"]);
  }
  pairs = std::move(object);
}

/// Of a list of numbers, or of such lists. Empty if it has nulls or is ragged.
std::optional<Shape> shape_of_list(const Json& list) {
  if (!list.is_array()) return list.is_null() ? std::nullopt : std::optional(Shape());
  std::optional<Shape> shape = list.empty() ? Shape() : shape_of_list(list.front());
  for (const Json& item : list) {
    if (!shape || shape_of_list(item) != shape) return std::nullopt;
  }
  shape.value().push_back(std::ssize(list));
  return shape;
}

class FileScanning {
 public:
  FileScanning(ColumnarFile& file, const std::vector<ColumnRole>& roles, ClassNames classes)
      : file_(file),
        outline_(file.outline()),
        roles_(roles),
        classes_(std::move(classes)),
        wanted_(outline_.leaves.size(), true) {
    classes_.merge(HubFeatures(outline_.hub_metadata).classes);
  }

  FileScan scan(const ByteSource& bytes) && {
    constexpr std::uint64_t kSampledBytes = 4096;
    scan_.rows = outline_.rows;
    scan_.columns.resize(roles_.size());
    if (scan_.rows == 0) return std::move(scan_);
    for (std::size_t i = 0; i < roles_.size(); ++i) find_column(roles_[i], scan_.columns[i]);
    list_fields();
    file_.read_rows(wanted_, [&](Json& row) { add_row(row); });
    scan_.identity =
        checksum(bytes.read_text(bytes.size() / 2, kSampledBytes), checksum(scan_.values, outline_.checksum));
    return std::move(scan_);
  }

 private:
  /// A leaf whose numbers stand for classes.
  struct Classes {
    const ValuePath* path = nullptr;
    const std::vector<std::string>* names = nullptr;
    /// The field that keeps the numbers. May be empty.
    std::string numbers_field;
  };

  void find_column(const ColumnRole& role, FileScan::Column& column) {
    const auto leaf = std::ranges::find(outline_.leaves, role.leaf, &Leaf::path);
    const bool is_alike = leaf != outline_.leaves.end() && !leaf->is_field_only &&
                          leaf->type.kind == role.type.kind && leaf->type.bytes == role.type.bytes &&
                          leaf->type.narrow_bytes == role.type.narrow_bytes;
    column.is_regular = is_alike;
    if (is_alike) {
      const auto number = static_cast<std::size_t>(leaf - outline_.leaves.begin());
      wanted_[number] = role.is_field;
      column.can_be_entered = leaf->can_be_entered;
      if (role.kind != ColumnRole::Kind::kLeftOut) column.slabs = file_.slabs(number);
    } else if (!role.is_field && role.kind != ColumnRole::Kind::kLeftOut) {
      throw DataError(
          {}, fmt::format("lacks the largest file's column '{}', or has another type in it", role.name),
          fmt::format("name files of one kind, by a pattern or with {}", option("subset")));
    }
  }

  void list_fields() {
    const auto add = [&](const std::string& name) {
      if (std::ranges::count(scan_.fields, name, &FieldSummary::name) == 0) scan_.fields.push_back({name});
    };
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      const Leaf& leaf = outline_.leaves[i];
      if (!wanted_[i]) continue;
      add(leaf.path.front());
      const auto names = classes_.find(dotted(leaf.path));
      if (names == classes_.end() || !dtype_for(leaf.type)) continue;
      std::string numbers = fmt::format("{}_index", leaf.path.front());
      const auto is_taken = [&](const Leaf& other) { return other.path.front() == numbers; };
      if (names->first != leaf.path.front() || std::ranges::any_of(outline_.leaves, is_taken))
        numbers.clear();
      if (!numbers.empty()) add(numbers);
      named_.push_back({&leaf.path, &names->second, numbers});
    }
  }

  void name_classes(Json& row) const {
    for (const Classes& classes : named_) {
      if (!classes.numbers_field.empty()) row[classes.numbers_field] = Json(row[classes.path->front()]);
      for_each_at(row, *classes.path, [&](Json& value) {
        if (!value.is_number_integer()) return;
        // Rows without a label have -1.
        const auto number = value.get<std::int64_t>();
        if (number < 0) value = nullptr;
        if (number >= 0 && number < std::ssize(*classes.names)) value = (*classes.names)[number];
      });
    }
  }

  void check_short_lists(Json& row) {
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const ValuePath& path = roles_[i].leaf;
      bool& is_regular = scan_.columns[i].is_regular;
      if (!roles_[i].is_field || !is_regular) continue;
      for_each_at(row, {path.begin(), std::ranges::find(path, kItem)},
                  [&](const Json& list) { is_regular = shape_of_list(list).has_value(); });
    }
  }

  void add_row(Json& row) {
    name_classes(row);
    check_short_lists(row);
    for (const ValuePath& map : outline_.maps) for_each_at(row, map, make_object_of_pairs);
    packed_row_.clear();
    for (FieldSummary& field : scan_.fields) {
      const Json& value = row[field.name];
      field.filled += value.is_null() ? 0 : 1;
      packed_value_.clear();
      Json::to_msgpack(value, packed_value_);
      put_text(packed_row_, packed_value_);
    }
    put_text(scan_.values, packed_row_);
  }

  ColumnarFile& file_;
  const ColumnarFile::Outline& outline_;
  const std::vector<ColumnRole>& roles_;
  ClassNames classes_;
  std::vector<bool> wanted_;
  std::vector<Classes> named_;
  FileScan scan_;
  std::string packed_row_;
  std::string packed_value_;
};

}  // namespace

std::string FileScan::packed() const {
  std::string out;
  put_varints(out, rows, identity, fields.size(), columns.size());
  for (const FieldSummary& field : fields) {
    put_text(out, field.name);
    put_varint(out, field.filled);
  }
  for (const Column& column : columns) {
    put_varints(out, column.is_regular, column.can_be_entered, column.slabs.size());
    for (const Slab& slab : column.slabs) {
      put_varints(out, slab.rows, slab.stored_bytes);
      put_text(out, slab.plan);
    }
  }
  return out.append(values);
}

FileScan FileScan::unpack(std::string_view packed) {
  Cursor in(packed);
  FileScan scan{.rows = in.varint(), .identity = in.varint()};
  scan.fields.resize(in.varint());
  scan.columns.resize(in.varint());
  for (FieldSummary& field : scan.fields) field = {std::string(in.text()), in.varint()};
  for (Column& column : scan.columns) {
    column = {.is_regular = in.byte() != 0, .can_be_entered = in.byte() != 0};
    column.slabs.resize(in.varint());
    for (Slab& slab : column.slabs) slab = {in.varint(), in.varint(), std::string(in.text())};
  }
  scan.values = in.rest();
  return scan;
}

FileScan scan_file(ColumnarFile& file, const ByteSource& bytes, const std::vector<ColumnRole>& roles,
                   const ClassNames& classes) {
  return FileScanning(file, roles, classes).scan(bytes);
}

Json field_from(std::string_view stored) {
  Json value = Json::from_msgpack(stored, /*strict=*/true, /*allow_exceptions=*/false);
  require(!value.is_discarded(), "the index has a broken field");
  return value;
}

}  // namespace shardwave::columnar
