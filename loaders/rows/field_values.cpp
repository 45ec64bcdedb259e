#include "shardwave/loaders/rows/field_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"
#include "shardwave/loaders/rows/labels.h"

namespace shardwave {
namespace {

template <class Value>
Array scalar(Value value) {
  Array array(dtype_of<Value>(), {});
  array.values<Value>()[0] = value;
  return array;
}

double real_in(const FieldOfRow& field) {
  const Json& value = field.value;
  if (value.is_number()) return value;
  if (value.is_boolean()) return value == true ? 1 : 0;
  if (lower_case(trimmed(field_as_text(value))) == "nan") return NAN;
  return number_in(value, field.name, field.metas, field.row).value_or(NAN);
}

Array narrowed(const Array& values, const FieldOfRow& field, DType dtype) {
  try {
    return cast(values, dtype);
  } catch (const DataError& error) {
    throw DataError(field.metas.place(field.row), fmt::format("in '{}', {}", field.name, error.finding()),
                    error.remedy());
  }
}

/// Also from a cell such as "[1, 2]", or "[1 2]" as numpy prints it. Null if it is no list.
Json list_of_numbers_in(const Json& value) {
  if (value.is_array()) return value;
  std::string text(value.is_string() ? trimmed(value.get_ref<const std::string&>()) : "");
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  Json list = Json::array();
  for (std::size_t first = 1; (first = text.find_first_not_of(", \t\r\n", first)) < text.size() - 1;) {
    const std::size_t end = std::min(text.find_first_of(", \t\r\n", first), text.size() - 1);
    list.push_back(text.substr(first, end - first));
    first = end;
  }
  return list;
}

bool begins_with_lists(const FieldPicker& picker, std::uint64_t rows) {
  for (std::uint64_t row = 0; row < std::min<std::uint64_t>(rows, 256); ++row) {
    const Json value = picker.pick(row)[0];
    if (!field_as_text(value).empty()) return list_of_numbers_in(value).is_array();
  }
  return false;
}

}  // namespace

std::string field_as_text(const Json& value) { return is_missing_value(value) ? "" : plain_text(value); }

Array field_as_number(const FieldOfRow& field, DType dtype) {
  if (is_floating(dtype)) return cast(scalar(real_in(field)), dtype);
  // Long ids would not survive as doubles.
  const std::string text = field_as_text(field.value);
  std::int64_t whole = 0;
  const char* end = text.data() + text.size();
  if (const auto [stop, code] = std::from_chars(text.data(), end, whole);
      code != std::errc() || stop != end) {
    const double real = real_in(field);
    if (real != std::floor(real) || std::abs(real) > 0x1p53) {
      throw DataError(field.metas.place(field.row),
                      fmt::format("'{}' is '{}', which is no {}", field.name, excerpt(text), name_of(dtype)),
                      "fix the row, filter it out, or take the field as float64");
    }
    whole = static_cast<std::int64_t>(real);
  }
  return narrowed(scalar(whole), field, dtype);
}

Array field_as_numbers(const FieldOfRow& field, DType dtype) {
  Json list = list_of_numbers_in(field.value);
  if (list.is_null() && !field_as_text(field.value).empty()) list.push_back(field.value);
  const Array numbers(is_floating(dtype) ? DType::kFloat64 : DType::kInt64, {std::ssize(list)});
  for (std::size_t i = 0; i < list.size(); ++i) {
    const FieldOfRow item{list[i], field.name, field.metas, field.row};
    if (is_floating(dtype)) {
      numbers.values<double>()[i] = real_in(item);
    } else {
      numbers.values<std::int64_t>()[i] = field_as_number(item, DType::kInt64).values<std::int64_t>()[0];
    }
  }
  return narrowed(numbers, field, dtype);
}

Array field_as_class(const FieldOfRow& field, const FieldClasses& classes, const std::string& separator,
                     DType dtype) {
  std::vector<std::int64_t> numbers;
  for (const std::string& name : labels_in(field.value, separator).names) {
    if (const auto found = classes.numbers.find(name); found != classes.numbers.end()) {
      numbers.push_back(found->second);
    } else if (name != "-1") {
      throw DataError(
          field.metas.place(field.row),
          fmt::format("'{}' is '{}', which is not among its classes", field.name, excerpt(name)),
          fmt::format("add it to {}, or leave such rows out with {}", option("classes"), option("where")));
    }
  }
  if (!classes.has_lists)
    return narrowed(scalar(numbers.empty() ? std::int64_t{-1} : numbers[0]), field, dtype);
  const Array one = cast(scalar(std::int64_t{1}), dtype);
  Array hot(dtype, {std::ssize(classes.names)});
  std::ranges::fill(hot.bytes(), std::byte{});
  for (const std::int64_t number : numbers)
    std::ranges::copy(one.bytes(), hot.bytes().subspan(number * size_of(dtype)).begin());
  return hot;
}

std::string one_caption_of(const Json& values, std::optional<RandomKey> key) {
  std::vector<std::string> captions;
  for (const Json& value : values) {
    // A caption may well stand in brackets, so of texts only lists of quoted ones are taken apart.
    const std::string text = field_as_text(value);
    const bool is_list =
        value.is_array() || text.starts_with("['") || text.starts_with("[\"") || text == "[]";
    for (std::string& caption : (is_list ? items_of_list(value) : std::nullopt).value_or(std::vector{text})) {
      if (!trimmed(caption).empty() && (caption != "null" || !is_list))
        captions.push_back(std::move(caption));
    }
  }
  return captions.empty() ? "" : captions[key ? key->below(captions.size()) : 0];
}

std::optional<std::int64_t> longest_list_in(const Dataset& dataset, const std::string& field,
                                            const Observer& observer) {
  const FieldPicker picker(dataset.metas(), {field});
  if (!begins_with_lists(picker, dataset.rows())) return std::nullopt;
  const auto build = [&](IndexWriter&) {
    std::size_t longest = 1;
    ordered_for(
        dataset.rows(), 1024,
        [&](std::uint64_t row) { return list_of_numbers_in(picker.pick(row)[0]).size(); },
        [&](std::uint64_t, std::size_t length) { longest = std::max(longest, length); });
    return Json{{"longest", longest}};
  };
  return open_index({.source = dataset.source(),
                     .kind = "longest-list-1 " + to_text(Json::array({dataset.split(), field})),
                     .inputs = identity_with_added(dataset.metas()),
                     .build = build},
                    {.observer = observer})
      ->summary()
      .at("longest")
      .get<std::int64_t>();
}

}  // namespace shardwave
