#include "shardwave/loaders/rows/used_column.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/columns/array_audio.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/transcript.h"
#include "shardwave/loaders/chain/transform_chain.h"

namespace shardwave {
namespace {

template <class Kind>
std::shared_ptr<const Kind> unowned(const Kind* column) {
  return {std::shared_ptr<void>(), column};
}

}  // namespace

bool asks_for_audio(const LoaderOptions& options) {
  return options.sample_rate || options.channels || options.resampler != ResamplerKind::kAuto ||
         !options.speeds.empty() || options.silence_db || TransformChain(options).needs_audio();
}

std::vector<std::string> column_names_for(const Dataset& dataset, const LoaderOptions& options) {
  std::vector<std::string> names = options.columns;
  if (names.empty()) {
    // Lists of numbers in Parquet are both a column and a field.
    const auto is_taken_as_field = [&](const std::string& name) {
      const auto uses =
          std::ranges::count(options.class_fields, name) + std::ranges::count(options.number_fields, name);
      return uses > 0 && dataset.column(name).as_arrays() != nullptr && find_field(dataset.metas(), name);
    };
    names = dataset.column_names();
    std::erase_if(names, [&](const std::string& name) {
      return dataset.column(name).as_text() != nullptr || is_taken_as_field(name);
    });
  }
  for (const std::string& name : options.whole_columns) {
    if (std::ranges::count(names, name) + std::ranges::count(options.text_fields, name) == 0)
      names.push_back(name);
  }
  return names;
}

std::vector<UsedColumn> used_columns(const Dataset& dataset, const LoaderOptions& options) {
  std::vector<UsedColumn> columns;
  for (const std::string& name : options.columns) {
    const Column* stored = &dataset.column(name);
    const auto* text = stored->as_text();
    columns.push_back({.name = name,
                       .stored = stored,
                       .audio = unowned(stored->as_audio()),
                       .arrays = stored->as_arrays(),
                       .text = text,
                       .is_whole = text != nullptr || std::ranges::count(options.whole_columns, name) > 0});
  }
  if (!asks_for_audio(options) ||
      std::ranges::any_of(columns, [](const UsedColumn& column) { return !!column.audio; }))
    return columns;
  const auto waveform = std::ranges::find(columns, "waveform", &UsedColumn::name);
  if (waveform == columns.end() || waveform->arrays == nullptr || !can_be_audio(waveform->arrays->summary()))
    return columns;
  // Its index goes by the split's name, and must not take the place of that of a column called "audio".
  const OpenOptions indexed{.split = dataset.split() + " waveform", .observer = options.observer};
  waveform->audio =
      as_audio(unowned(std::exchange(waveform->arrays, nullptr)), dataset.rows(), dataset.source(), &indexed);
  return columns;
}

std::string transcript_among(const Dataset& dataset, std::span<const UsedColumn> columns,
                             const LoaderOptions& options) {
  const auto is_whole = [&](const std::string& name) {
    return std::ranges::count(options.whole_columns, name) > 0;
  };
  for (const UsedColumn& column : columns) {
    if (column.text != nullptr && !is_whole(column.name) &&
        holds_a_transcript(dataset, column.name, *column.text))
      return column.name;
  }
  for (const std::string& name : options.text_fields) {
    if (!is_whole(name) && names_a_transcript(name) && find_field(dataset.metas(), name)) return name;
  }
  return "";
}

LoaderOptions with_whole_texts(const Dataset& dataset, LoaderOptions options) {
  std::vector<std::string>& whole = options.whole_columns;
  whole.insert(whole.end(), options.text_fields.begin(), options.text_fields.end());
  for (const std::string& name : options.columns) {
    if (dataset.column(name).as_text() != nullptr) whole.push_back(name);
  }
  return options;
}

}  // namespace shardwave
