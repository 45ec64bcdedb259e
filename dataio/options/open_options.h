#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/core/progress.h"

namespace shardwave {

/// Fields of a manifest that go by other names than the usual ones. Empty: recognise the usual ones.
struct FieldNames {
  std::string path;
  std::string offset;
  std::string duration;
  std::string end;
  std::string text;

  bool names_times() const { return !offset.empty() || !duration.empty() || !end.empty(); }
};

struct OpenOptions {
  std::string split = "train";
  /// Where a manifest's relative paths start. Empty: the manifest's folder, else the working directory.
  std::filesystem::path root;
  FieldNames fields;
  /// Of offsets, ends and durations whose names do not say: "s", "ms" or "samples". Empty: seconds, unless
  /// the rows show otherwise.
  std::string time_unit;
  /// The channels to take from each audio column, before any mixing. Empty: all.
  std::vector<int> select_channels;
  /// More columns, each with a file per row: the column's name, and a pattern such as "latents/{id}.npy".
  std::map<std::string, std::string> files;
  /// The manifest that goes with tars or with an HDF5 file. Empty: look beside them.
  std::filesystem::path metas;

  /// The names of the cells of a table that has no header.
  std::vector<std::string> header;
  /// Where the rows are in nested JSON, such as "audios[].segments[]".
  std::string rows;
  /// A pattern such as "{speaker}/{video}/*", which makes fields of the parts of each file's path.
  std::string path_fields;
  /// "folder" makes a row of each folder, and a column of each file in it. Empty: as the layout shows.
  std::string row_per;
  /// One of the configs of a Hugging Face dataset. Empty: its default one.
  std::string subset;

  /// The array in an HDF5 file. Empty: the only one that can be meant.
  std::string dataset_key;
  /// HDF5 waveforms are stored as (rows, frames, channels).
  bool channels_last = false;
  /// Use only so many of an HDF5 file's rows, from the first on.
  std::optional<std::uint64_t> max_samples;

  /// The content of a dataset.json, to be used as if it lay in the folder that is the source. A source that
  /// is a file is the metas of each split that names none. Patterns start at `root`, if that is set. May be
  /// null.
  std::shared_ptr<const Json> description;
  /// Give the rows that 0.1.0 gave, to which the loader states, runs and overlays of that release belong.
  bool old_reading = false;

  /// Compare every file with the index. Otherwise a dataset of very many files is checked by a sample.
  bool recheck = false;
  /// Keep the index beside the source, where everybody who opens the source finds it.
  bool index_beside = false;
  Observer observer;
};

}  // namespace shardwave
