#include "shardwave/loaders/rows/row_fields.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

template <class Value>
Array scalar(Value value) {
  Array array(dtype_of<Value>(), {});
  array.values<Value>()[0] = value;
  return array;
}

std::string text_in(const Json& value) { return is_missing_value(value) ? "" : plain_text(value); }

double real_in(const Json& value, const std::string& name, const Metas& metas, std::uint64_t row) {
  if (value.is_number()) return value;
  if (value.is_boolean()) return value == true ? 1 : 0;
  if (lower_case(trimmed(text_in(value))) == "nan") return NAN;
  return number_in(value, name, metas, row).value_or(NAN);
}

Array number_of(const Json& value, const RowFields::Number& field, const Metas& metas, std::uint64_t row) {
  if (is_floating(field.dtype)) return cast(scalar(real_in(value, field.name, metas, row)), field.dtype);
  // Long ids would not survive as doubles.
  const std::string text = text_in(value);
  std::int64_t whole = 0;
  const char* end = text.data() + text.size();
  if (const auto [stop, code] = std::from_chars(text.data(), end, whole);
      code != std::errc() || stop != end) {
    const double real = real_in(value, field.name, metas, row);
    if (real != std::floor(real) || std::abs(real) > 0x1p53) {
      throw DataError(
          metas.place(row),
          fmt::format("'{}' is '{}', which is no {}", field.name, excerpt(text), name_of(field.dtype)),
          "fix the row, filter it out, or take the field as float64");
    }
    whole = static_cast<std::int64_t>(real);
  }
  try {
    return cast(scalar(whole), field.dtype);
  } catch (const DataError& error) {
    throw DataError(metas.place(row), fmt::format("in '{}', {}", field.name, error.finding()),
                    error.remedy());
  }
}

}  // namespace

RowFields::RowFields(const LoaderSettings& settings) : settings_(settings) {
  const LoaderOptions& options = settings.options;
  for (const UsedColumn& column : settings.sources[0].columns) {
    if (column.text != nullptr) text_names_.push_back(column.name);
  }
  text_names_.insert(text_names_.end(), options.text_fields.begin(), options.text_fields.end());
  std::vector<std::string> number_fields = options.number_fields;
  std::erase(number_fields, kRowFramesField);
  for (const std::string& name : number_fields) {
    const DType dtype = options.dtypes.contains(name) ? options.dtypes.at(name) : DType::kFloat64;
    if (!can_cast(DType::kInt64, dtype))
      throw UsageError({}, fmt::format("the field '{}' cannot become {}", name, name_of(dtype)),
                       "choose a whole or a floating type");
    numbers_.push_back({name, dtype});
  }
  std::vector<std::vector<std::string>> spellings(settings.sources.size());
  for (const auto& names : {options.text_fields, number_fields}) {
    for (const std::string& name : names) {
      bool is_anywhere = false;
      for (std::size_t source = 0; source < spellings.size(); ++source) {
        const std::optional<std::string> own = find_field(settings.sources[source].dataset.metas(), name);
        is_anywhere = is_anywhere || own;
        spellings[source].push_back(own.value_or(name));
      }
      if (!is_anywhere) require_field(settings.sources[0].dataset.metas(), name);
    }
  }
  for (std::size_t source = 0; source < spellings.size(); ++source)
    fields_.emplace_back(settings.sources[source].dataset.metas(), spellings[source]);
}

RowFields::Values RowFields::read(std::size_t source, std::uint64_t row, const Storage& storage) const {
  Values values;
  for (const UsedColumn& column : settings_.sources[source].columns) {
    if (column.text != nullptr) values.texts.push_back(column.text->read(row, storage));
  }
  if (fields_[source].names().empty()) return values;
  const Metas& metas = settings_.sources[source].dataset.metas();
  for (const Json& value : fields_[source].pick_from(storage, row)) {
    if (values.texts.size() < text_names_.size()) {
      values.texts.push_back(text_in(value));
    } else {
      values.numbers.push_back(number_of(value, numbers_[values.numbers.size()], metas, row));
    }
  }
  return values;
}

void RowFields::will_read(std::size_t source, std::uint64_t row, const Storage& storage) const {
  for (const UsedColumn& column : settings_.sources[source].columns) {
    if (column.text != nullptr) column.text->will_read(row, storage);
  }
  if (!fields_[source].names().empty()) fields_[source].pick_from(storage, row);
}

}  // namespace shardwave
