#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/table/nested_fields.h"
#include "shardwave/loaders/rows/loader_settings.h"

namespace shardwave {

/// Named among LoaderOptions::number_fields, it gives int64 from the loader, not from the metas: the frames
/// of the whole row, in the first column that is cropped.
inline constexpr const char* kRowFramesField = "@row_frames";

/// Reads what a batch has of a row besides audio and arrays: text columns, text fields and number fields.
class RowFields {
 public:
  struct Number {
    std::string name;
    DType dtype = DType::kFloat64;
  };
  /// In the order of text_names() and numbers().
  struct Values {
    std::vector<std::string> texts;
    std::vector<Array> numbers;
  };

  /// `settings` outlives this object. Throws UsageError for a field that no source has.
  explicit RowFields(const LoaderSettings& settings);

  const std::vector<std::string>& text_names() const { return text_names_; }
  const std::vector<Number>& numbers() const { return numbers_; }

  /// A missing text is empty, and a missing number NaN. Throws DataError for what is no number of its type.
  Values read(std::size_t source, std::uint64_t row, const Storage& storage) const;
  void will_read(std::size_t source, std::uint64_t row, const Storage& storage) const;

 private:
  const LoaderSettings& settings_;
  std::vector<std::string> text_names_;
  std::vector<Number> numbers_;
  /// For each source, its own spelling of the text fields and then of the number fields.
  std::vector<FieldPicker> fields_;
};

}  // namespace shardwave
