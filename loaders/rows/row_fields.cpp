#include "shardwave/loaders/rows/row_fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/transcript.h"
#include "shardwave/loaders/rows/field_values.h"

namespace shardwave {
namespace {

/// The field itself, and those that add a number to its name, such as caption_1.
std::vector<std::string> numbered_fields(const Metas& metas, const std::string& name) {
  std::vector<std::string> found;
  if (const std::optional<std::string> own = find_field(metas, name)) found.push_back(*own);
  for (const std::string& field : field_names(metas)) {
    const std::string stem = field.substr(0, field.find_last_not_of("0123456789_- ") + 1);
    if (stem != field && lower_case(stem) == lower_case(name)) found.push_back(field);
  }
  // By their numbers, whatever the order of the columns.
  std::ranges::sort(found, {}, [](const std::string& field) {
    const std::string number = field.substr(field.find_last_not_of("0123456789") + 1);
    return std::tuple(number.size(), number, field);
  });
  return found;
}

}  // namespace

RowFields::RowFields(const LoaderSettings& settings) : settings_(settings) {
  const LoaderOptions& options = settings.options;
  const auto require = [&](const std::string& name, const auto& is_in) {
    if (std::ranges::none_of(settings.sources,
                             [&](const OpenSource& source) { return is_in(source.dataset.metas(), name); }))
      require_field(settings.sources[0].dataset.metas(), name);
  };
  const auto has_field = [](const Metas& metas, const std::string& name) {
    return find_field(metas, name).has_value();
  };
  for (const UsedColumn& column : settings.sources[0].columns) {
    if (column.text != nullptr) text_names_.push_back(column.name);
  }
  for (const std::string& name : options.text_fields) require(text_names_.emplace_back(name), has_field);
  for (const std::string& name : options.caption_fields)
    require(name, [](const Metas& metas, const std::string& stem) {
      return !numbered_fields(metas, stem).empty();
    });
  if (!options.caption_fields.empty()) text_names_.emplace_back(kCaptionName);
  for (const std::string& name : options.number_fields) {
    if (name == kRowFramesField) continue;
    require(name, has_field);
    add_number(name, nullptr);
  }
  for (const std::string& name : options.class_fields) add_number(name, &settings.classes.at(name));
  for (const OpenSource& source : settings.sources) sources_.push_back(fields_of(source.dataset));
}

void RowFields::add_number(const std::string& name, const FieldClasses* classes) {
  const LoaderOptions& options = settings_.options;
  Number& number = numbers_.emplace_back(Number{.name = name, .classes = classes});
  if (classes != nullptr) {
    number.dtype = classes->has_lists ? DType::kFloat32 : DType::kInt64;
    if (classes->has_lists) number.width = std::ssize(classes->names);
  }
  for (const OpenSource& source : settings_.sources) {
    const std::optional<std::string> own =
        classes == nullptr ? find_field(source.dataset.metas(), name) : std::nullopt;
    if (own) number.width = std::max(number.width, longest_list_in(source.dataset, *own, options.observer));
  }
  if (options.dtypes.contains(name)) number.dtype = options.dtypes.at(name);
  if (!can_cast(DType::kInt64, number.dtype))
    throw UsageError({}, fmt::format("the field '{}' cannot become {}", name, name_of(number.dtype)),
                     "choose a whole or a floating type");
}

RowFields::SourceFields RowFields::fields_of(const Dataset& dataset) const {
  const LoaderOptions& options = settings_.options;
  const Metas& metas = dataset.metas();
  std::vector<std::string> plain = options.text_fields;
  std::ranges::transform(numbers_, std::back_inserter(plain), &Number::name);
  for (std::string& name : plain) name = find_field(metas, name).value_or(name);
  std::vector<std::string> captions;
  for (const std::string& stem : options.caption_fields) {
    for (const std::string& name : numbered_fields(metas, stem)) {
      if (std::ranges::count(captions, name) == 0) captions.push_back(name);
    }
  }
  SourceFields fields{{metas, plain}, {metas, captions}};
  if (!settings_.transforms.reads_fields()) return fields;

  // A transcript would not match a crop.
  const bool crops = options.seconds || options.frames;
  std::vector<std::string> all = field_names(metas);
  std::erase_if(all, [&](const std::string& name) { return crops && names_a_transcript(name); });
  fields.for_transforms = {metas, all};
  const TextColumn* text =
      std::ranges::count(dataset.column_names(), "text") > 0 ? dataset.column("text").as_text() : nullptr;
  if (text != nullptr && !(crops && holds_a_transcript(dataset, "text", *text)))
    fields.text_for_transforms = text;
  return fields;
}

RowFields::Values RowFields::read(std::size_t source, std::uint64_t row, RandomKey key,
                                  const Storage& storage) const {
  const LoaderOptions& options = settings_.options;
  const SourceFields& fields = sources_[source];
  Values values;
  for (const UsedColumn& column : settings_.sources[source].columns) {
    if (column.text != nullptr) values.texts.push_back(column.text->read(row, storage));
  }
  if (!fields.plain.names().empty()) {
    const Json picked = fields.plain.pick_from(storage, row);
    for (std::size_t i = 0; i < options.text_fields.size(); ++i)
      values.texts.push_back(field_as_text(picked[i]));
    for (const Number& number : numbers_) {
      const FieldOfRow field{picked[options.text_fields.size() + values.numbers.size()], number.name,
                             settings_.sources[source].dataset.metas(), row};
      values.numbers.push_back(
          number.classes != nullptr
              ? field_as_class(field, *number.classes, options.class_separator, number.dtype)
          : number.width ? field_as_numbers(field, number.dtype)
                         : field_as_number(field, number.dtype));
    }
  }
  if (!options.caption_fields.empty()) {
    values.texts.push_back(
        one_caption_of(fields.captions.pick_from(storage, row),
                       options.evaluate ? std::nullopt : std::optional(key.with("caption"))));
  }
  return values;
}

Json RowFields::read_for_transforms(std::size_t source, std::uint64_t row, const Storage& storage) const {
  if (!settings_.transforms.reads_fields()) return {};
  const SourceFields& fields = sources_[source];
  Json values = fields.for_transforms.pick_from(storage, row);
  Json object = Json::object();
  for (std::size_t i = 0; i < values.size(); ++i)
    object[fields.for_transforms.names()[i]] = std::move(values[i]);
  if (fields.text_for_transforms != nullptr) object["text"] = fields.text_for_transforms->read(row, storage);
  return object;
}

void RowFields::will_read(std::size_t source, std::uint64_t row, const Storage& storage) const {
  const SourceFields& fields = sources_[source];
  for (const UsedColumn& column : settings_.sources[source].columns) {
    if (column.text != nullptr) column.text->will_read(row, storage);
  }
  if (fields.text_for_transforms != nullptr) fields.text_for_transforms->will_read(row, storage);
  for (const FieldPicker* picker : {&fields.plain, &fields.captions, &fields.for_transforms}) {
    if (!picker->names().empty()) picker->pick_from(storage, row);
  }
}

}  // namespace shardwave
