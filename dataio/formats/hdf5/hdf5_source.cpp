#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/encoded_clips.h"
#include "shardwave/dataio/formats/hdf5/hdf5_key.h"
#include "shardwave/dataio/formats/hdf5/stacked_column.h"
#include "shardwave/dataio/formats/hdf5/trace_column.h"
#include "shardwave/dataio/formats/hdf5/trace_name.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using MetasPtr = std::shared_ptr<const Metas>;

constexpr std::string_view kSeisBenchStem = "waveforms";

/// The signature may follow a user's block of 512 bytes, or twice that, and so on.
bool has_signature(const ByteSource& file, std::uint64_t search_bytes) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  for (std::uint64_t at = 0; at < search_bytes; at = std::max<std::uint64_t>(512, 2 * at)) {
    if (file.read_text(at, kSignature.size()) == kSignature) return true;
  }
  return false;
}

bool is_hdf5(const Candidate& file) {
  const std::string suffix = lower_case(fs::path(file.path).extension().native());
  if (suffix != ".h5" && suffix != ".hdf5" && suffix != ".hdf") {
    // The first member of a tar starts at byte 512 too.
    const bool is_tar = file.head.size() > 512 && file.head.compare(257, 5, "ustar") == 0;
    return !is_tar && has_signature(*in_memory(file.path, file.head), file.head.size());
  }
  if (const ByteSourcePtr bytes = open_file(file.path); has_signature(*bytes, bytes->size())) return true;
  const Place place{.file = file.path};
  if (file.head.starts_with("version https://git-lfs"))
    throw DataError(place, "is a Git LFS pointer, not the data", "run `git lfs pull`");
  if (file.head.starts_with("\x0e\x03\x13\x01"))
    throw DataError(place, "is an HDF4 file", "convert it with h4toh5");
  throw DataError(place, file.head.empty() ? "is empty" : "is not an HDF5 file", "copy it again");
}

/// The table that STEAD or SeisBench would keep beside the file. Empty if there is none.
std::string metas_beside(const fs::path& file) {
  const std::string stem = file.stem();
  std::vector<std::string> stems{stem};
  if (stem.starts_with(kSeisBenchStem)) stems.push_back("metadata" + stem.substr(kSeisBenchStem.size()));
  for (const std::string& name : stems) {
    for (const char* suffix : {".csv", ".CSV", ".tsv", ".jsonl", ".csv.gz", ".jsonl.gz"}) {
      if (const fs::path path = file.parent_path() / (name + suffix); is_offered(path)) return path;
    }
  }
  return "";
}

/// The files waveformsX.hdf5 that have a metadataX.csv, in byte order.
std::vector<std::string> seisbench_files(const fs::path& folder) {
  // A folder of audio may have millions of entries, and should not be listed for nothing.
  constexpr int kEntriesToFindOne = 64;
  int entries = 0;
  std::vector<std::string> files;
  // A folder that cannot be listed is left to other formats.
  std::ignore = store_of(folder.native()).visit(folder, [&](const FolderEntry& entry) {
    if (entry.name.starts_with(kSeisBenchStem) && entry.name.ends_with(".hdf5"))
      files.push_back(folder / entry.name);
    if (!files.empty() || entry.name.starts_with("metadata") || ++entries != kEntriesToFindOne) return true;
    return stamp_of(folder / "waveforms.hdf5") || stamp_of(folder / "chunks");
  });
  std::ranges::sort(files);
  const auto has_metas = [](const std::string& file) { return !metas_beside(file).empty(); };
  if (std::ranges::none_of(files, has_metas)) return {};
  if (const auto lone = std::ranges::find_if_not(files, has_metas); lone != files.end())
    throw DataError({.file = *lone}, "has no metadata file, unlike the others in its folder",
                    "copy that too");
  return files;
}

/// One HDF5 file with its metas.
class Hdf5Part {
 public:
  Hdf5Part(std::string path, const OpenOptions& options)
      : path_(std::move(path)),
        metas_path_(options.metas.empty() ? metas_beside(path_) : options.metas.string()) {
    if (!metas_path_.empty()) metas_ = open_metas(metas_path_, options);
    const bool has_trace_names = metas_ && find_field(*metas_, kTraceNameField);
    key_ = choose_hdf5_key(path_, options.dataset_key, has_trace_names, options);
    if (!has_traces()) return;
    if (has_trace_names) {
      split_field_ = find_field(*metas_, "split").value_or("");
      return;
    }
    if (metas_) {
      throw DataError({.file = metas_path_},
                      fmt::format("has no field '{}' to name the arrays in '{}'", kTraceNameField, key_.key),
                      "add one, or name a single array by " + option("dataset_key"));
    }
    metas_path_ = path_;
    metas_ = member_metas(path_, key_.key, options);
  }

  bool has_traces() const { return key_.is_group && !key_.holds_clips; }

  std::vector<std::string> splits(const OpenOptions& options) const {
    if (!metas_ || metas_->rows() == 0) return {"train"};
    return splits_in_field(*metas_, metas_path_, split_field_, options);
  }

  Traces traces(const OpenOptions& options) const {
    return {.path = path_,
            .group = key_.key,
            .metas = selected(options),
            .all_metas = metas_,
            .channels_last = options.channels_last};
  }

  Table stacked_table(const OpenOptions& options) const {
    if (key_.holds_clips) return encoded_clips_table(path_, key_.key, metas_, options);
    const bool infers_order = key_.has_channels_last && !options.channels_last && !options.old_reading;
    const bool channels_last = options.channels_last || infers_order;
    const CountedColumn waveforms = open_stacked_column(
        {.path = path_, .key = key_.key, .channels_last = channels_last, .max_rows = options.max_samples},
        options);
    if (metas_) check_same_rows({path_, waveforms.rows}, {metas_path_, metas_->rows()});
    const std::uint64_t rows = std::min(waveforms.rows, options.max_samples.value_or(waveforms.rows));
    return {.metas = metas_ ? selected(options) : blank_metas(path_, rows),
            .columns = {lazily("waveform", waveforms.column)},
            .old_rows_option = infers_order ? option("old_reading", "true") : "",
            .layout =
                key_.lies_in_other_files
                    ? FileLayout()
                    : layout_of_file(
                          path_, "waveform",
                          {{"storage", "hdf5"}, {"dataset_key", key_.key}, {"channels_last", channels_last}},
                          metas_path_, options)};
  }

 private:
  MetasPtr selected(const OpenOptions& options) const {
    return select_rows(metas_, metas_path_,
                       {.split_field = split_field_, .split = options.split, .limit = options.max_samples},
                       options);
  }

  std::string path_;
  std::string metas_path_;
  /// Null for an array that has none.
  MetasPtr metas_;
  Hdf5Key key_;
  std::string split_field_;
};

Table trace_table(const std::vector<Hdf5Part>& parts, OpenOptions options) {
  std::vector<Traces> files;
  std::vector<MetasPtr> metas;
  for (const Hdf5Part& part : parts) {
    metas.push_back(files.emplace_back(part.traces(options)).metas);
    if (options.max_samples) *options.max_samples -= metas.back()->rows();
  }
  return {.metas = joined_metas(std::move(metas)),
          .columns = {{"waveform", [files, options] { return open_trace_column(files, options); }}}};
}

Table open_split(const std::string& source, const std::vector<Hdf5Part>& parts, OpenOptions options) {
  // As in the trainers that have this option, 0 means all.
  if (options.max_samples == 0U) options.max_samples.reset();
  Table table =
      parts.front().has_traces() ? trace_table(parts, options) : parts.front().stacked_table(options);
  if (table.metas->rows() == 0)
    throw DataError({.file = source}, "holds no rows", "check that it is the right file");
  table.format = "hdf5";
  if (std::optional<LazyColumn> text = text_column(table.metas, source, options))
    table.columns.push_back(std::move(*text));
  return table;
}

std::optional<Source> recognise_hdf5(const Candidate& candidate, const OpenOptions& options) {
  std::vector<std::string> files;
  if (candidate.kind == EntryKind::kFolder && candidate.store->can_list())
    files = seisbench_files(candidate.path);
  if (candidate.kind == EntryKind::kFile && is_hdf5(candidate)) files = {candidate.path};
  if (files.empty()) return std::nullopt;
  const Place place{.file = candidate.path};
  if (files.size() > 1 && !options.metas.empty())
    throw UsageError(place, "has several HDF5 files, each with its own metas",
                     fmt::format("leave out {}, or name one file", option("metas")));

  std::vector<Hdf5Part> parts;
  std::vector<std::string> splits;
  for (const std::string& file : files) {
    const Hdf5Part& part = parts.emplace_back(file, options);
    if (files.size() > 1 && !part.has_traces())
      throw UsageError(place, "has several HDF5 files, which can be joined only by their traces' names",
                       "name one file");
    for (std::string& split : part.splits(options)) {
      if (std::ranges::find(splits, split) == splits.end()) splits.push_back(std::move(split));
    }
  }
  return Source{.splits = std::move(splits), .open_split = [source = candidate.path, parts, options] {
                  return open_split(source, parts, options);
                }};
}

}  // namespace

/// One file, or a folder of SeisBench's.
extern Format hdf5_format() {
  return {.name = "HDF5",
          .recognise = recognise_hdf5,
          .options = {"metas", "dataset_key", "channels_last", "max_samples"},
          .joins_splits = true};
}

}  // namespace shardwave
