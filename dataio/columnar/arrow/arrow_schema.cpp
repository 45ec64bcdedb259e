#include "shardwave/dataio/columnar/arrow/arrow_schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/columnar/values/faults.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::columnar {
namespace {

/// With the numbers of Arrow's Schema.fbs.
enum class ArrowType : std::uint8_t {
  kNull = 1,
  kInt = 2,
  kFloat = 3,
  kBinary = 4,
  kUtf8 = 5,
  kBool = 6,
  kDecimal = 7,
  kDate = 8,
  kTime = 9,
  kTimestamp = 10,
  kList = 12,
  kStruct = 13,
  kFixedBinary = 15,
  kFixedList = 16,
  kMap = 17,
  kDuration = 18,
  kLargeBinary = 19,
  kLargeUtf8 = 20,
  kLargeList = 21,
  kBinaryView = 23,
  kUtf8View = 24,
};

ArrowField fixed_field(Scalar::Kind kind, std::int64_t bytes, int scale = 0, bool is_utc = false) {
  require(bytes > 0, "a column has no valid width");
  const Scalar type{kind, static_cast<std::uint32_t>(bytes), 0, scale, is_utc};
  return {.layout = ArrayLayout::kFixed, .width = type.bytes, .type = type};
}

std::int64_t bytes_of_number(std::int64_t bits) {
  require(bits == 8 || bits == 16 || bits == 32 || bits == 64, "a column has no valid width");
  return bits / 8;
}

ArrowField integer_field(const FlatTable& type) {
  return fixed_field(type.number(1, 1) != 0 ? Scalar::Kind::kInt : Scalar::Kind::kUnsigned,
                     bytes_of_number(type.number(0, 4)));
}

ArrowField bytes_field(ArrayLayout layout, std::uint64_t width, bool is_text) {
  return {.layout = layout, .width = width, .type = {is_text ? Scalar::Kind::kText : Scalar::Kind::kBinary}};
}

/// Without its name and children.
ArrowField field_of_type(ArrowType id, const FlatTable& type) {
  using Of = Scalar::Kind;
  const auto choice = [&](std::int64_t otherwise, std::int64_t last) {
    return static_cast<int>(std::clamp<std::int64_t>(type.number(0, 2, otherwise), 0, last));
  };
  switch (id) {
    case ArrowType::kNull:
      return {.layout = ArrayLayout::kNulls, .type = {Of::kNull}};
    case ArrowType::kBool:
      return {.layout = ArrayLayout::kBits, .type = {Of::kBool, 1}};
    case ArrowType::kInt:
      return integer_field(type);
    case ArrowType::kFloat:
      return fixed_field(Of::kFloat, std::int64_t{2} << choice(0, 2));
    case ArrowType::kDecimal:
      return fixed_field(Of::kDecimal, type.number(2, 4, 128) / 8,
                         static_cast<int>(std::clamp<std::int64_t>(type.number(1, 4), -300, 300)));
    case ArrowType::kDate:
      return fixed_field(Of::kDate, std::int64_t{4} << choice(1, 1), 3);
    case ArrowType::kTime:
      return fixed_field(Of::kTime, bytes_of_number(type.number(1, 4, 32)), 3 * choice(1, 3));
    case ArrowType::kTimestamp:
      return fixed_field(Of::kTimestamp, 8, 3 * choice(0, 3), !type.items(1).empty());
    case ArrowType::kDuration:
      return fixed_field(Of::kInt, 8);
    case ArrowType::kFixedBinary:
      return fixed_field(Of::kBinary, type.number(0, 4));
    case ArrowType::kBinary:
    case ArrowType::kUtf8:
      return bytes_field(ArrayLayout::kBytes, 4, id == ArrowType::kUtf8);
    case ArrowType::kLargeBinary:
    case ArrowType::kLargeUtf8:
      return bytes_field(ArrayLayout::kBytes, 8, id == ArrowType::kLargeUtf8);
    case ArrowType::kBinaryView:
    case ArrowType::kUtf8View:
      return bytes_field(ArrayLayout::kViews, 16, id == ArrowType::kUtf8View);
    case ArrowType::kList:
    case ArrowType::kMap:
      return {.layout = ArrayLayout::kList, .width = 4};
    case ArrowType::kLargeList:
      return {.layout = ArrayLayout::kList, .width = 8};
    case ArrowType::kFixedList:
      return {.layout = ArrayLayout::kFixedList, .width = static_cast<std::uint32_t>(type.number(0, 4))};
    case ArrowType::kStruct:
      return {};
    default:
      throw_unsupported("a column of unions, intervals, runs or list views");
  }
}

class ArrowSchemaWalk {
 public:
  ArrowSchema walk(const FlatTable& schema) && {
    if (schema.number(0, 2) != 0) throw_unsupported("big-endian numbers");
    for (const FlatTable& column : schema.tables(1))
      schema_.row.children.push_back(field_of(column, name_in(column)));
    schema_.row.end_leaf = schema_.outline.leaves.size();
    for (const FlatTable& pair : schema.tables(2)) {
      if (pair.items(0) == "huggingface") schema_.outline.hub_metadata = pair.items(1);
    }
    return std::move(schema_);
  }

 private:
  static std::string name_in(const FlatTable& stated) {
    constexpr std::size_t kLongestName = 4096;
    return valid_utf8(stated.items(0).substr(0, kLongestName));
  }

  ArrowField field_of(const FlatTable& stated, const std::string& name, bool is_map_entry = false) {
    // Tables may be shared, so a small schema could stand for a huge one.
    if (++fields_ > kMaxFields) throw_unsupported(fmt::format("over {} columns", kMaxFields));
    if (std::ssize(path_) >= kMaxSchemaDepth)
      throw_unsupported(fmt::format("fields that are nested over {} deep", kMaxSchemaDepth));
    const auto id = static_cast<ArrowType>(stated.number(2, 1));
    std::vector<Leaf>& leaves = schema_.outline.leaves;
    ArrowField field = field_of_type(id, stated.table(3));
    field.name = name;
    field.first_leaf = leaves.size();
    path_.push_back(name);
    add_children(field, stated.tables(5), id, is_map_entry);
    if (id == ArrowType::kMap) schema_.outline.maps.push_back(path_);
    path_.pop_back();
    field.end_leaf = leaves.size();
    const std::optional<FlatTable> dictionary = stated.find_table(4);
    return dictionary ? positions_in(*dictionary, std::move(field)) : field;
  }

  void add_children(ArrowField& field, const std::vector<FlatTable>& children, ArrowType id,
                    bool is_map_entry) {
    if (field.layout == ArrayLayout::kStruct) {
      for (const FlatTable& member : children) {
        const std::string name = is_map_entry ? (field.children.empty() ? "key" : "value") : name_in(member);
        field.children.push_back(field_of(member, name));
      }
    } else if (field.layout == ArrayLayout::kList || field.layout == ArrayLayout::kFixedList) {
      require(children.size() == 1, "a list has no type");
      field.children.push_back(field_of(children.front(), std::string(kItem), id == ArrowType::kMap));
    } else {
      schema_.outline.leaves.push_back({path_, field.type});
    }
  }

  ArrowField positions_in(const FlatTable& dictionary, ArrowField values) {
    if (!values.children.empty()) throw_unsupported("a dictionary of lists or structs");
    const std::optional<FlatTable> type = dictionary.find_table(1);
    ArrowField field = type ? integer_field(*type) : fixed_field(Scalar::Kind::kInt, 4);
    field.name = values.name;
    field.dictionary = dictionary.number(0, 8);
    field.first_leaf = values.first_leaf;
    field.end_leaf = values.end_leaf;
    if (field.end_leaf > field.first_leaf) schema_.outline.leaves.back().is_field_only = true;
    schema_.dictionaries[*field.dictionary].children = {std::move(values)};
    return field;
  }

  ArrowSchema schema_;
  ValuePath path_;
  std::uint64_t fields_ = 0;
};

}  // namespace

ArrowSchema read_arrow_schema(const FlatTable& schema) { return ArrowSchemaWalk().walk(schema); }

}  // namespace shardwave::columnar
