#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/loaders/rows/field_classes.h"

// From the value of a field to what a batch has of it. Each throws DataError for a value that does not suit.
namespace shardwave {

struct FieldOfRow {
  const Json& value;
  const std::string& name;
  const Metas& metas;
  std::uint64_t row;
};

/// Empty if it is missing.
std::string field_as_text(const Json& value);
/// Without axes. A missing one is NaN.
Array field_as_number(const FieldOfRow& field, DType dtype);
/// With one axis.
Array field_as_numbers(const FieldOfRow& field, DType dtype);
/// The number of its class, which is -1 if it has none, or else a multi-hot row.
Array field_as_class(const FieldOfRow& field, const FieldClasses& classes, const std::string& separator,
                     DType dtype);
/// One of the texts in `values` and in the lists among them, or without a `key` the first.
std::string one_caption_of(const Json& values, std::optional<RandomKey> key);

/// The most numbers that a row has in that field. Unset if the first rows that have it hold no list.
std::optional<std::int64_t> longest_list_in(const Dataset& dataset, const std::string& field,
                                            const Observer& observer);

}  // namespace shardwave
