#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/table/nested_fields.h"
#include "shardwave/loaders/rows/loader_settings.h"

namespace shardwave {

/// Named among LoaderOptions::number_fields, it gives int64 from the loader, not from the metas: the frames
/// of the whole row, in the first column that is cropped.
inline constexpr const char* kRowFramesField = "@row_frames";
/// What a batch calls the text that is chosen from LoaderOptions::caption_fields.
inline constexpr const char* kCaptionName = "caption";

/// Reads what a batch has of a row besides audio and arrays: text columns, and the fields of the metas.
class RowFields {
 public:
  struct Number {
    std::string name;
    DType dtype = DType::kFloat64;
    /// Set if a row has several: the longest list, or the number of classes.
    std::optional<std::int64_t> width;
    /// Null for a number field.
    const FieldClasses* classes = nullptr;

    bool is_list() const { return width && classes == nullptr; }
  };
  /// In the order of text_names() and numbers(). Lists are not padded.
  struct Values {
    std::vector<std::string> texts;
    std::vector<Array> numbers;
  };

  /// `settings` outlives this object. Throws UsageError for a field that no source has.
  explicit RowFields(const LoaderSettings& settings);

  const std::vector<std::string>& text_names() const { return text_names_; }
  /// The number fields, and then the class fields.
  const std::vector<Number>& numbers() const { return numbers_; }

  /// `key` chooses the caption. Throws DataError for a value that does not suit its field.
  Values read(std::size_t source, std::uint64_t row, RandomKey key, const Storage& storage) const;
  /// For Example::fields.
  Json read_for_transforms(std::size_t source, std::uint64_t row, const Storage& storage) const;
  void will_read(std::size_t source, std::uint64_t row, const Storage& storage) const;

 private:
  /// In each source's own spelling.
  struct SourceFields {
    /// The text fields, and then numbers().
    FieldPicker plain;
    FieldPicker captions;
    FieldPicker for_transforms;
    const TextColumn* text_for_transforms = nullptr;
  };

  void add_number(const std::string& name, const FieldClasses* classes);
  SourceFields fields_of(const Dataset& dataset) const;

  const LoaderSettings& settings_;
  std::vector<std::string> text_names_;
  std::vector<Number> numbers_;
  std::vector<SourceFields> sources_;
};

}  // namespace shardwave
