#include "shardwave/dataio/columnar/parquet/thrift.h"

#include <algorithm>

namespace shardwave::columnar {
namespace {

class ThriftParser {
 public:
  explicit ThriftParser(Cursor& in) : in_(in) {}

  void take_fields(Thrift& value, int depth) {
    std::int16_t id = 0;
    for (std::uint8_t head = in_.byte(); head != 0; head = in_.byte()) {
      const auto type = static_cast<Type>(head & 15U);
      id = static_cast<std::int16_t>((head >> 4U) != 0 ? id + (head >> 4U) : in_.zigzag());
      Thrift& field = add_to(value);
      field.id = id;
      // A field's bool lies in its type.
      field.number = type == Type::kTrue ? 1 : 0;
      if (type != Type::kTrue && type != Type::kFalse) take(field, type, depth + 1);
    }
  }

 private:
  enum class Type : std::uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kInt16,
    kInt32,
    kInt64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid,
  };

  Thrift& add_to(Thrift& value) {
    constexpr std::uint64_t kMostValues = 1U << 24U;
    if (++values_ > kMostValues) throw_unsupported("a footer of over 16 million values");
    return value.items.emplace_back();
  }

  void take(Thrift& value, Type type, int depth) {
    require(depth < kMaxSchemaDepth, "its metadata is nested too deeply");
    if (type >= Type::kTrue && type <= Type::kByte) {
      value.number = in_.byte();
    } else if (type >= Type::kInt16 && type <= Type::kInt64) {
      value.number = in_.zigzag();
    } else if (type == Type::kDouble || type == Type::kUuid) {
      in_.take(type == Type::kDouble ? 8 : 16);
    } else if (type == Type::kBinary) {
      value.text = in_.text();
    } else if (type == Type::kStruct) {
      take_fields(value, depth);
    } else if (type == Type::kMap) {
      take_pairs(value, depth);
    } else {
      require(type == Type::kList || type == Type::kSet, "its metadata has a value of no known type");
      const std::uint8_t head = in_.byte();
      for (std::uint64_t left = (head >> 4U) == 15 ? in_.varint() : head >> 4U; left > 0; --left)
        take(add_to(value), static_cast<Type>(head & 15U), depth + 1);
    }
  }

  void take_pairs(Thrift& value, int depth) {
    const std::uint64_t pairs = in_.varint();
    const std::uint8_t types = pairs == 0 ? 0 : in_.byte();
    for (std::uint64_t i = 0; i < pairs; ++i) {
      take(add_to(value), static_cast<Type>(types >> 4U), depth + 1);
      take(add_to(value), static_cast<Type>(types & 15U), depth + 1);
    }
  }

  Cursor& in_;
  std::uint64_t values_ = 0;
};

}  // namespace

const Thrift* Thrift::find(int field) const {
  const auto found = std::ranges::find(items, field, &Thrift::id);
  return found == items.end() ? nullptr : &*found;
}

const Thrift& Thrift::at(int field) const {
  const Thrift* found = find(field);
  if (found == nullptr) throw_damaged("its metadata lacks a field");
  return *found;
}

std::int64_t Thrift::number_or(int field, std::int64_t otherwise) const {
  const Thrift* found = find(field);
  return found != nullptr ? found->number : otherwise;
}

std::uint64_t Thrift::count(int field) const {
  const std::int64_t value = at(field).number;
  require(value >= 0, "its metadata has a negative size");
  return static_cast<std::uint64_t>(value);
}

Thrift take_thrift_struct(Cursor& in) {
  Thrift value;
  ThriftParser(in).take_fields(value, 0);
  return value;
}

}  // namespace shardwave::columnar
