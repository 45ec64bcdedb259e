#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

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
  /// More columns, each with a file per row: the column's name, and a pattern such as "latents/{id}.npy".
  std::map<std::string, std::string> files;
  /// The manifest that goes with tars or with an HDF5 file. Empty: look beside them.
  std::filesystem::path metas;

  /// The array in an HDF5 file. Empty: the only one that can be meant.
  std::string dataset_key;
  /// HDF5 waveforms are stored as (rows, frames, channels).
  bool channels_last = false;
  /// Use only so many of an HDF5 file's rows, from the first on.
  std::optional<std::uint64_t> max_samples;

  /// Compare every file with the index. Otherwise a dataset of very many files is checked by a sample.
  bool recheck = false;
  /// Keep the index beside the source, where everybody who opens the source finds it.
  bool index_beside = false;
  Observer observer;
};

}  // namespace shardwave
