#include "shardwave/inspect/verify/row_checker.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/sharder/cache/piece_reading.h"
#include "shardwave/sharder/prepare/fingerprints.h"

namespace shardwave {
namespace {

/// Manifests round durations, and decoders disagree on the length of lossy files, by less than this.
constexpr double kSlackS = 0.0501;

/// The cells that hold a row's value.
std::vector<Cell> cells_of(const Column& column, std::uint64_t row) {
  const NotingStorage noting(local_storage());
  column.will_read(row, noting);
  std::vector<Cell> cells;
  for (const CellRange& range : noting.ranges()) {
    const auto is_same = [&](const Cell& cell) {
      return cell.offset == range.cell.offset && cell.file == range.cell.file;
    };
    if (std::ranges::none_of(cells, is_same)) cells.push_back(range.cell);
  }
  return cells;
}

/// By its pieces, which also proves the checksums that a crop is verified with.
void verify_cell(const Cell& cell) {
  constexpr std::uint64_t kAtOnce = 32 * kPieceBytes;
  std::vector<CellPiece> pieces;
  for (std::uint64_t offset = 0; offset < cell.size; offset += kAtOnce) {
    pieces.clear();
    add_pieces(pieces, cell, offset, std::min(kAtOnce, cell.size - offset));
    read_pieces(local_storage(), pieces, [](const CellPiece&, Bytes) {});
  }
}

void ask_for_range(const std::string& path, std::uint64_t start, std::uint64_t end) {
  // The kernel cuts each request down to its own read-ahead, which is this by default.
  constexpr off_t kStep = 128 << 10;
  if (is_url(path)) return;
  const File file = File::open_regular(path);
  const auto stop = static_cast<off_t>(std::min(end, file.stamp().size));
  for (auto offset = static_cast<off_t>(start); offset < stop; offset += kStep)
    ::posix_fadvise(file.descriptor(), offset, kStep, POSIX_FADV_WILLNEED);
}

std::string position_in(const Array& array, std::size_t flat) {
  if (is_complex(array.dtype())) flat /= 2;
  std::string position;
  for (std::size_t axis = array.shape().size(); axis-- > 0;) {
    const auto length = static_cast<std::size_t>(array.shape()[axis]);
    position = fmt::format("{}{}{}", flat % length, position.empty() ? "" : ", ", position);
    flat /= length;
  }
  return fmt::format("[{}]", position);
}

}  // namespace

/// The check of one row.
class RowChecker::Check {
 public:
  Check(const RowChecker& checker, std::uint64_t row)
      : checker_(checker), dataset_(checker.dataset_), options_(*checker.options_), row_(row) {}

  RowVerdict run() && {
    Json metas;
    bool is_whole = true;
    if (options_.deep || checker_.has_checksums_) {
      is_whole = attempt(dataset_.traits().is_packed ? FaultKind::kChecksum : FaultKind::kUnreadable, "",
                         [&] { metas = dataset_.metas().row(row_); });
    }
    for (const Checked& column : checker_.columns_) is_whole = check_column(column) && is_whole;
    if (!is_whole) return std::move(verdict_);
    attempt(FaultKind::kUnreadable, "", [&] { check_alignment(); });
    if (!options_.deep) return std::move(verdict_);
    if (checker_.spans_) attempt(FaultKind::kDuration, "audio", [&] { check_duration(); });
    verdict_.marks.recording = recording_in(metas);
    // Rows of zeros equal one another by chance. Rows of text alone are compared as `prepare` does it.
    if (has_signal_) verdict_.marks.content = content_;
    if (content_ == 0 && !metas.empty()) verdict_.marks.content = checksum(to_text(metas));
    return std::move(verdict_);
  }

 private:
  void add(FaultKind kind, const std::string& column, Place place, std::string finding, std::string remedy) {
    if (place.file.empty()) place = dataset_.metas().place(row_);
    place.row = row_;
    verdict_.findings.push_back(
        {kind, dataset_.split(), column, std::move(place), std::move(finding), std::move(remedy)});
  }

  void add(FaultKind kind, const Checked& column, const std::string& finding, std::string remedy) {
    add(kind, column.name, checker_.place_of(column, row_), fmt::format("'{}' {}", column.name, finding),
        std::move(remedy));
  }

  template <class Work>
  bool attempt(FaultKind kind, const std::string& column, const Work& work) {
    try {
      work();
      return true;
    } catch (const DataError& fault) {
      add(kind, column, fault.place(), fault.finding(), fault.remedy());
    } catch (const IoError& fault) {
      add(FaultKind::kReadFailed, column, fault.place(), fault.finding(), fault.remedy());
    }
    return false;
  }

  /// Whether it could be read.
  bool check_column(const Checked& column) {
    std::vector<Cell> cells;
    const auto locate = [&] {
      column.column->check_row(row_);
      note_blemish(column);
      if (column.has_checksums) cells = cells_of(*column.column, row_);
    };
    const auto check_sums = [&] {
      for (const Cell& cell : cells) {
        if (!cell.checksum) continue;
        verdict_.checksummed_bytes += cell.size;
        verify_cell(cell);
      }
    };
    const auto check_values = [&] {
      if (column.audio != nullptr) check_audio(column);
      if (column.arrays != nullptr) check_array(column, column.arrays->read(row_, local_storage()));
      if (const auto* text = column.column->as_text()) text->read(row_, local_storage());
    };
    return attempt(FaultKind::kUnreadable, column.name, locate) &&
           attempt(FaultKind::kChecksum, column.name, check_sums) &&
           (!options_.deep || attempt(FaultKind::kUnreadable, column.name, check_values));
  }

  void note_blemish(const Checked& column) {
    const FileTable* files = column.audio != nullptr ? column.audio->files() : nullptr;
    if (files == nullptr) return;
    const std::string_view blemish = AudioScan(files->scan(row_)).blemish;
    if (blemish.empty()) return;
    add(FaultKind::kBlemish, column.name, {.file = files->name(row_)}, std::string(blemish),
        "nothing needs doing, though other programs may read the file differently");
  }

  void check_audio(const Checked& column) {
    content_ = checksum(record_bytes(column.audio->format(row_)), content_);
    bool is_zero = true;
    for_each_block(*column.audio, row_, [&](const Planar& block) {
      for (int c = 0; c < block.channels; ++c) {
        content_ = checksum(std::as_bytes(block.channel(c)), content_);
        is_zero = is_zero && std::ranges::all_of(block.channel(c), [](float sample) { return sample == 0; });
      }
    });
    note_zeros(column, is_zero);
  }

  void check_array(const Checked& column, const Array& array) {
    content_ = hash_of(array, content_);
    const auto size = options_.codebook_sizes.find(column.name);
    const bool holds_tokens = size != options_.codebook_sizes.end();
    const double least = holds_tokens ? 0 : std::numeric_limits<double>::lowest();
    const double most =
        holds_tokens ? static_cast<double>(size->second - 1) : std::numeric_limits<double>::max();
    const auto is_wrong = [&](double value) { return !(value >= least && value <= most); };
    std::int64_t wrong = 0;
    std::string first;
    bool is_zero = true;
    for_each_piece(array, [&](std::span<const double> values, std::size_t at) {
      is_zero = is_zero && std::ranges::all_of(values, [](double value) { return value == 0; });
      wrong += std::ranges::count_if(values, is_wrong);
      if (wrong == 0 || !first.empty()) return;
      const auto found = std::ranges::find_if(values, is_wrong);
      first = fmt::format("{} at {}", *found, position_in(array, at + (found - values.begin())));
    });
    const std::string more = wrong > 1 ? fmt::format(", and {} more such", wrong - 1) : "";
    if (wrong > 0 && holds_tokens) {
      add(FaultKind::kTokenRange, column,
          fmt::format("holds the token {}, outside 0 to {}{}", first, size->second - 1, more),
          "encode the row again, or correct the codebook's size");
    } else if (wrong > 0) {
      add(FaultKind::kNonFinite, column, fmt::format("holds {}{}", first, more),
          array.dtype() == DType::kFloat16 ? "make the row again; float16 overflows beyond 65504"
                                           : "make the row again, or exclude it");
    }
    // One number is a label, for which 0 is as good as any.
    note_zeros(column, is_zero && array.bytes().size() > size_of(array.dtype()));
  }

  /// A folder as a row has silence for the stems that it lacks.
  bool is_absent_stem(const std::string& name) const {
    const Json stems = dataset_.metas().row(row_).value("stem_names", Json());
    return stems.is_array() && std::ranges::count(stems, Json(name)) == 0;
  }

  void note_zeros(const Checked& column, bool is_zero) {
    has_signal_ = has_signal_ || !is_zero;
    if (is_zero && !is_absent_stem(column.name))
      add(FaultKind::kAllZero, column, "is all zeros",
          "it may never have been written; make it again, or exclude it");
  }

  void check_alignment() {
    if (checker_.columns_.size() < 2) return;
    std::vector<std::pair<double, const Checked*>> lengths;
    double slack_s = kSlackS;
    for (const Checked& column : checker_.columns_) {
      const std::optional<double> seconds = seconds_of(*column.column, row_);
      if (!seconds) continue;
      lengths.emplace_back(*seconds, &column);
      // Encoders pad or drop a frame at each end.
      if (column.arrays != nullptr) slack_s = std::max(slack_s, 2.001 / column.arrays->summary().rate->hz());
    }
    if (lengths.size() < 2) return;
    const auto [shortest, longest] = std::ranges::minmax(lengths);
    if (longest.first - shortest.first <= slack_s) return;
    add(FaultKind::kMisaligned, *shortest.second,
        fmt::format("lasts {:.6g} s, but '{}' {:.6g} s", shortest.first, longest.second->name, longest.first),
        "check their rates and the order of their rows, and give a padded column a length_field");
  }

  void check_duration() {
    const TimeSpan span = (*checker_.spans_)(row_);
    if (!span.duration_s) return;
    const AudioColumn& audio = dataset_.audio();
    const FileTable* files = audio.files();
    // The column ends a row at its declared duration, which hides one that is too short for a whole file.
    const double seconds = files != nullptr && !span.offset_s ? AudioScan(files->scan(row_)).format.seconds()
                                                              : audio.format(row_).seconds();
    if (std::abs(*span.duration_s - seconds) <= kSlackS) return;
    add(FaultKind::kDuration, "audio", dataset_.metas().place(row_),
        fmt::format("declares {:.6g} s, but {} has {:.6g} s{}", *span.duration_s,
                    files != nullptr ? files->name(row_) : "its audio", seconds,
                    span.offset_s.value_or(0) > 0 ? " from the offset on" : ""),
        *span.duration_s > seconds
            ? "correct the duration; shardwave takes the true length, but other tools may not"
            : "correct the duration or, if only the start is meant, add an offset of 0");
  }

  std::uint64_t recording_in(const Json& metas) const {
    const std::string& field = dataset_.group_field();
    // A manifest's paths are no names of recordings until they are resolved: another may start elsewhere.
    const bool has_group =
        metas.contains(field) && !metas[field].is_null() && !dataset_.traits().groups_by_file;
    if (!has_group) {
      const auto audio = std::ranges::find(checker_.columns_, "audio", &Checked::name);
      const FileTable* files = audio == checker_.columns_.end() ? nullptr : audio->column->files();
      return files == nullptr
                 ? 0
                 : checksum(std::filesystem::path(files->name(row_)).lexically_normal().native());
    }
    const std::string group = plain_text(metas[field]);
    // `prepare` falls back on ids and row numbers, which may start again in each split.
    const bool is_count = group.find_first_not_of("0123456789") == std::string::npos;
    if (is_count && checker_.has_checksums_) return 0;
    return checksum(std::filesystem::path(group).lexically_normal().native());
  }

  const RowChecker& checker_;
  const Dataset& dataset_;
  const VerifyOptions& options_;
  std::uint64_t row_;
  RowVerdict verdict_;
  std::uint64_t content_ = 0;
  bool has_signal_ = false;
};

RowChecker::RowChecker(Dataset dataset, const VerifyOptions& options, std::vector<Finding>& findings)
    : dataset_(std::move(dataset)), options_(&options), has_checksums_(dataset_.traits().is_packed) {
  std::vector<std::string> names = dataset_.column_names();
  std::ranges::sort(names);
  for (const std::string& name : names) {
    try {
      const Column& column = dataset_.column(name);
      const Checked& added = columns_.emplace_back(Checked{.name = name,
                                                           .column = &column,
                                                           .audio = column.as_audio(),
                                                           .arrays = column.as_arrays(),
                                                           .has_checksums = column.has_checksums()});
      has_checksums_ = has_checksums_ || added.has_checksums;
      // A segment keeps the times of the row that it was cut from.
      if (options.deep && name == "audio" && added.audio != nullptr &&
          !find_field(dataset_.metas(), "segment_start_s"))
        spans_.emplace(
            std::shared_ptr<const Metas>(std::shared_ptr<void>(), &without_added_fields(dataset_.metas())),
            dataset_.source(), options.source.fields, time_reading_of(options.source));
    } catch (const DataError& fault) {
      const Place place{.file = fault.place().file, .line = fault.place().line};
      findings.push_back(
          {FaultKind::kUnreadable, dataset_.split(), name, place, fault.finding(), fault.remedy()});
    } catch (const UnreadStart&) {
      // Clips that lie within the dataset are cut already, so such a time only says where they came from.
      if (dataset_.column(name).files() != nullptr) throw;
    }
  }
}

std::uint64_t RowChecker::stored_bytes() const {
  std::uint64_t bytes = 0;
  for (const Checked& column : columns_) {
    if (options_->deep || column.has_checksums) bytes += column.column->stored_bytes();
  }
  return bytes;
}

std::vector<std::string> RowChecker::token_columns() const {
  std::vector<std::string> names;
  for (const Checked& column : columns_) {
    if (column.arrays != nullptr && is_integer(column.arrays->summary().dtype.value_or(DType::kInt64)) &&
        !holds_waveforms(column.name))
      names.push_back(column.name);
  }
  return names;
}

RowVerdict RowChecker::check(std::uint64_t row) const { return Check(*this, row).run(); }

void RowChecker::read_ahead(std::uint64_t first, std::uint64_t count) const {
  constexpr std::uint64_t kMostBytes = 16U << 20U;
  if (first >= dataset_.rows()) return;
  for (const Checked& column : columns_) {
    if (!column.has_checksums) continue;
    try {
      const std::vector<Cell> from = cells_of(*column.column, first);
      const std::vector<Cell> to = cells_of(*column.column, std::min(first + count, dataset_.rows()) - 1);
      if (from.empty() || to.empty() || !from.back().checksum) continue;
      const std::uint64_t start = from.back().offset;
      const std::uint64_t end = to.back().offset + to.back().size;
      const bool is_one_shard = from.back().file == to.back().file;
      ask_for_range(from.back().file, start,
                    is_one_shard ? std::min(end, start + kMostBytes) : start + kMostBytes);
      if (!is_one_shard) ask_for_range(to.back().file, 0, std::min(end, kMostBytes));
    } catch (const Error&) {
      continue;  // The row's own check reports it.
    }
  }
}

Place RowChecker::place_of(const Checked& column, std::uint64_t row) const {
  if (const FileTable* files = column.column->files()) return {.file = files->name(row), .row = row};
  const std::vector<Cell> cells = cells_of(*column.column, row);
  // A length from the metas is read first.
  return {.file = cells.empty() ? dataset_.source() : cells.back().file, .row = row};
}

Place RowChecker::place_of(std::uint64_t row) const {
  for (const Checked& column : columns_) {
    if (column.audio != nullptr || column.arrays != nullptr) return place_of(column, row);
  }
  Place place = dataset_.metas().place(row);
  place.row = row;
  return place;
}

}  // namespace shardwave
