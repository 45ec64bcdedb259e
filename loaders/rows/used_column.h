#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// A column that goes into batches. One of its three kinds is set.
struct UsedColumn {
  std::string name;
  const Column* stored = nullptr;
  /// Also for a waveform array, where options ask for audio and there is no other.
  std::shared_ptr<const AudioColumn> audio;
  const ArrayColumn* arrays = nullptr;
  const TextColumn* text = nullptr;
  /// Does not run in the clip's time.
  bool is_whole = false;

  bool has_duration() const { return !is_whole && (audio || arrays->summary().rate); }
};

/// `options.columns` with `whole_columns`; without the first, all audio and arrays of `dataset`.
std::vector<std::string> column_names_for(const Dataset& dataset, const LoaderOptions& options);

/// `dataset` outlives the result.
std::vector<UsedColumn> used_columns(const Dataset& dataset, const LoaderOptions& options);

/// Whether any option is set that only audio can obey.
bool asks_for_audio(const LoaderOptions& options);

/// The first text column or text field in use that holds a row's words, and so no longer fits a crop of it.
/// Empty if there is none besides captions, labels and those that `whole_columns` names.
std::string transcript_among(const Dataset& dataset, std::span<const UsedColumn> columns,
                             const LoaderOptions& options);

/// With all its texts among `whole_columns`: for those who measure or repeat batches, and train on none.
LoaderOptions with_whole_texts(const Dataset& dataset, LoaderOptions options);

}  // namespace shardwave
