#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/hdf5/hdf5_key.h"
#include "shardwave/dataio/hdf5/stacked_column.h"
#include "shardwave/dataio/hdf5/trace_column.h"
#include "shardwave/dataio/hdf5/trace_name.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/fields.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/metas/text_column.h"
#include "shardwave/dataio/sources/kinds.h"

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
      if (const fs::path path = file.parent_path() / (name + suffix); stamp_of(path)) return path;
    }
  }
  return "";
}

/// The HDF5 file that the candidate is or, as a SeisBench folder, holds.
std::optional<std::string> file_of(const Candidate& candidate) {
  if (candidate.kind == Candidate::Kind::kFile)
    return is_hdf5(candidate) ? std::optional(candidate.path) : std::nullopt;
  const fs::path folder = candidate.path;
  const bool is_seisbench = candidate.kind == Candidate::Kind::kFolder &&
                            stamp_of(folder / "waveforms.hdf5") && stamp_of(folder / "metadata.csv");
  return is_seisbench ? std::optional<std::string>(folder / "waveforms.hdf5") : std::nullopt;
}

class Hdf5Source {
 public:
  Hdf5Source(std::string path, const OpenOptions& options)
      : path_(std::move(path)),
        options_(options),
        metas_path_(options.metas.empty() ? metas_beside(path_) : options.metas.string()) {
    // As in the trainers that have this option, 0 means all.
    if (options_.max_samples == 0U) options_.max_samples.reset();
    if (!metas_path_.empty()) metas_ = open_metas(metas_path_, options_);
    const bool has_trace_names = metas_ && find_field(*metas_, kTraceNameField);
    key_ = choose_hdf5_key(path_, options_.dataset_key, has_trace_names, options_);
    if (!key_.is_group) return;
    if (has_trace_names) {
      split_field_ = find_field(*metas_, "split").value_or("");
      return;
    }
    if (metas_) {
      throw DataError({.file = metas_path_},
                      fmt::format("has no field '{}' to name the arrays in '{}'", kTraceNameField, key_.key),
                      "add one, or name a single array by --dataset-key");
    }
    metas_path_ = path_;
    metas_ = member_metas(path_, key_.key, options_);
  }

  std::vector<std::string> splits() const {
    if (split_field_.empty() || metas_->rows() == 0) return {"train"};
    return splits_in_field(*metas_, metas_path_, split_field_, options_);
  }

  Table open_split() const {
    Table table = key_.is_group ? open_traces() : open_stacked();
    if (table.metas->rows() == 0)
      throw DataError({.file = path_}, "holds no rows", "check that it is the right file");
    if (std::optional<LazyColumn> text = text_column(table.metas, metas_path_, options_))
      table.columns.push_back(std::move(*text));
    return table;
  }

 private:
  MetasPtr selected() const {
    return select_rows(metas_, metas_path_,
                       {.split_field = split_field_, .split = options_.split, .limit = options_.max_samples},
                       options_);
  }

  Table open_traces() const {
    const Traces traces{.path = path_,
                        .group = key_.key,
                        .metas = selected(),
                        .all_metas = metas_,
                        .channels_last = options_.channels_last};
    return {.format = "hdf5", .metas = traces.metas, .columns = {{"waveform", [traces, options = options_] {
                                                                    return open_trace_column(traces, options);
                                                                  }}}};
  }

  Table open_stacked() const {
    const CountedColumn waveforms = open_stacked_column({.path = path_,
                                                         .key = key_.key,
                                                         .channels_last = options_.channels_last,
                                                         .max_rows = options_.max_samples},
                                                        options_);
    const std::uint64_t rows = std::min(waveforms.rows, options_.max_samples.value_or(waveforms.rows));
    Table table{.format = "hdf5",
                .metas = blank_metas(path_, rows),
                .columns = {lazily("waveform", waveforms.column)}};
    if (!metas_) return table;
    check_same_rows({path_, waveforms.rows}, {metas_path_, metas_->rows()});
    table.metas = selected();
    return table;
  }

  std::string path_;
  OpenOptions options_;
  std::string metas_path_;
  /// Null for an array that has none.
  MetasPtr metas_;
  Hdf5Key key_;
  std::string split_field_;
};

}  // namespace

std::optional<Source> recognise_hdf5(const Candidate& candidate, const OpenOptions& options) {
  const std::optional<std::string> path = file_of(candidate);
  if (!path) return std::nullopt;
  const Hdf5Source source(*path, options);
  return Source{.splits = source.splits(), .takes = {.metas = true, .hdf5 = true}, .open_split = [source] {
                  return source.open_split();
                }};
}

}  // namespace shardwave
