#include "shardwave/dataio/columnar/parquet/parquet_schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::columnar {
namespace {

using Kind = Scalar::Kind;

/// A SchemaElement of parquet.thrift, whose numbers these are.
class SchemaElement {
 public:
  explicit SchemaElement(const Thrift& fields) : fields_(&fields) {}

  std::string name() const { return valid_utf8(fields_->at(4).text); }
  std::int64_t children() const { return fields_->number_or(5, 0); }
  bool is_group() const { return children() > 0 || fields_->find(1) == nullptr; }
  bool is_optional() const { return fields_->number_or(3, 0) == 1; }
  bool is_repeated() const { return fields_->number_or(3, 0) == 2; }
  bool is_list() const { return logical(3) != nullptr || converted() == 3; }
  bool is_map() const { return logical(2) != nullptr || converted() == 1 || converted() == 2; }
  bool is_bool() const { return fields_->count(1) == 0; }

  Scalar type() const {
    constexpr std::array<Scalar, 8> kPhysical{{{Kind::kBool, 1},
                                               {Kind::kInt, 4},
                                               {Kind::kInt, 8},
                                               {Kind::kInt96Timestamp, 12},
                                               {Kind::kFloat, 4},
                                               {Kind::kFloat, 8},
                                               {Kind::kBinary, 0},
                                               {Kind::kBinary, 0}}};
    const std::uint64_t physical = fields_->count(1);
    require(physical < kPhysical.size(), "a column has no known type");
    Scalar type = kPhysical.at(physical);
    if (physical == 7) {
      require(fields_->count(2) > 0 && fields_->count(2) < kMaxPageBytes, "a column has no valid width");
      type.bytes = static_cast<std::uint32_t>(fields_->count(2));
    }
    if (type.kind == Kind::kInt) return integer_from(type);
    return type.kind == Kind::kBinary ? bytes_from(type) : type;
  }

 private:
  std::int64_t converted() const { return fields_->number_or(6, -1); }
  const Thrift* logical(int kind) const {
    const Thrift* type = fields_->find(10);
    return type != nullptr ? type->find(kind) : nullptr;
  }

  bool is_decimal() const { return logical(5) != nullptr || converted() == 5; }
  int decimal_scale() const {
    const std::int64_t scale = logical(5) != nullptr ? logical(5)->number_or(1, 0) : fields_->number_or(7, 0);
    return static_cast<int>(std::clamp<std::int64_t>(scale, -300, 300));
  }

  Scalar bytes_from(Scalar type) const {
    if (is_decimal()) return {Kind::kBigEndianDecimal, type.bytes, 0, decimal_scale()};
    if (logical(14) != nullptr && type.bytes == 16) return {Kind::kUuid, type.bytes};
    if (logical(15) != nullptr && type.bytes == 2) return {Kind::kFloat, type.bytes};
    // Strings, enumerations and JSON.
    const bool is_text = logical(1) != nullptr || logical(4) != nullptr || logical(12) != nullptr ||
                         converted() == 0 || converted() == 4 || converted() == 19;
    return is_text ? Scalar{Kind::kText, type.bytes} : type;
  }

  Scalar integer_from(Scalar type) const {
    if (logical(11) != nullptr) return {Kind::kNull, type.bytes};
    if (is_decimal()) return {Kind::kDecimal, type.bytes, 0, decimal_scale()};
    if (logical(6) != nullptr || converted() == 6) return {Kind::kDate, type.bytes};
    for (const auto& [id, kind] : {std::pair(7, Kind::kTime), std::pair(8, Kind::kTimestamp)}) {
      if (logical(id) == nullptr) continue;
      const Thrift& unit = logical(id)->at(2);
      const int scale = unit.find(1) != nullptr ? 3 : (unit.find(2) != nullptr ? 6 : 9);
      return {kind, type.bytes, 0, scale, logical(id)->number_or(1, 0) != 0};
    }
    if (converted() >= 7 && converted() <= 10)
      return {converted() <= 8 ? Kind::kTime : Kind::kTimestamp, type.bytes, 0, converted() % 2 == 1 ? 3 : 6,
              true};
    return sized_integer_from(type);
  }

  Scalar sized_integer_from(Scalar type) const {
    std::int64_t bits = 0;
    if (const Thrift* integer = logical(10)) {
      bits = integer->number_or(1, 0);
      if (integer->number_or(2, 1) == 0) type.kind = Kind::kUnsigned;
    } else if (converted() >= 11 && converted() <= 18) {
      bits = std::int64_t{8} << ((converted() - 11) % 4);
      if (converted() <= 14) type.kind = Kind::kUnsigned;
    }
    if (bits == 8 || bits == 16) type.narrow_bytes = static_cast<std::uint32_t>(bits / 8);
    return type;
  }

  const Thrift* fields_;
};

/// The elements are the tree in preorder.
class SchemaWalk {
 public:
  explicit SchemaWalk(const std::vector<Thrift>& elements) : elements_(elements) {}

  ParquetSchema walk() && {
    add_members(take(), {});
    return std::move(schema_);
  }

 private:
  using Steps = std::vector<PathStep>;

  SchemaElement peek(std::size_t ahead = 0) const {
    require(next_ + ahead < elements_.size(), "its schema ends too soon");
    return SchemaElement(elements_[next_ + ahead]);
  }
  SchemaElement take() {
    const SchemaElement element = peek();
    ++next_;
    return element;
  }

  static Steps with_step(Steps steps, std::string name, bool is_item, bool is_optional) {
    if (std::ssize(steps) >= kMaxSchemaDepth)
      throw_unsupported(fmt::format("fields that are nested over {} deep", kMaxSchemaDepth));
    PathStep step{.name = std::move(name)};
    step.filled = static_cast<std::uint8_t>((steps.empty() ? 0 : steps.back().present) + (is_item ? 1 : 0));
    step.present = static_cast<std::uint8_t>(step.filled + (is_optional ? 1 : 0));
    const auto lists = std::ranges::count_if(steps, [](const PathStep& outer) { return outer.repeats != 0; });
    if (is_item) step.repeats = static_cast<std::uint8_t>(lists + 1);
    steps.push_back(std::move(step));
    return steps;
  }
  static Steps with_item(const Steps& steps, bool is_optional) {
    return with_step(steps, std::string(kItem), true, is_optional);
  }

  void add_members(const SchemaElement& group, const Steps& steps, bool is_map_entry = false) {
    for (std::int64_t i = 0; i < group.children(); ++i) {
      const SchemaElement member = take();
      const std::string name = is_map_entry ? (i == 0 ? "key" : "value") : member.name();
      const Steps own = with_step(steps, name, false, member.is_optional());
      add_value(member, member.is_repeated() ? with_item(own, false) : own);
    }
  }

  void add_value(const SchemaElement& element, const Steps& steps) {
    if (!element.is_group()) {
      if (schema_.leaves.size() == kMaxFields) throw_unsupported(fmt::format("over {} columns", kMaxFields));
      schema_.leaves.push_back({steps, element.type(), element.is_bool()});
    } else if (element.children() != 1 || !peek().is_repeated() || !(element.is_list() || element.is_map())) {
      add_members(element, steps);
    } else if (element.is_map()) {
      add_members(take(), with_item(steps, false), true);
      schema_.maps.push_back(path_of(steps));
    } else {
      add_items(element, steps);
    }
  }

  /// The item mostly lies within a repeated group. Older writers repeat the item itself.
  void add_items(const SchemaElement& list, const Steps& steps) {
    const SchemaElement repeated = take();
    const bool is_item = repeated.children() != 1 || repeated.name() == "array" ||
                         repeated.name() == list.name() + "_tuple" || peek().is_repeated();
    const SchemaElement item = is_item ? repeated : take();
    add_value(item, with_item(steps, item.is_optional()));
  }

  const std::vector<Thrift>& elements_;
  std::size_t next_ = 0;
  ParquetSchema schema_;
};

}  // namespace

ParquetSchema read_parquet_schema(const std::vector<Thrift>& elements) { return SchemaWalk(elements).walk(); }

ValuePath path_of(const std::vector<PathStep>& steps) {
  ValuePath path(steps.size());
  std::ranges::transform(steps, path.begin(), &PathStep::name);
  return path;
}

}  // namespace shardwave::columnar
