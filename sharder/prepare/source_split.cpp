#include "shardwave/sharder/prepare/source_split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>
#include <utility>

#include "shardwave/dataio/columns/array_audio.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/dataio/row_list.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"
#include "shardwave/dataio/transcript.h"
#include "shardwave/sharder/shards/split_writer.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

bool wants_audio(const PrepareOptions& options) { return options.changes_samples() || options.silence_db; }

std::string group_field_of(const Dataset& dataset, const PrepareOptions& options) {
  if (!options.group_field.empty()) return require_field(dataset.metas(), options.group_field);
  if (!dataset.group_field().empty()) return dataset.group_field();
  return find_field(dataset.metas(), "id").value_or(options.segment_seconds ? "recording" : "");
}

/// Whether there are several files, and fewer than rows.
bool is_shared_by_some(const FileTable& files, std::uint64_t rows) {
  std::unordered_set<std::uint64_t> numbers;
  std::uint64_t named = 0;
  for (std::uint64_t row = 0; row < rows; ++row) {
    if (!files.find_scan(row)) continue;
    numbers.insert(files.cell(row).address.cells_before);
    ++named;
  }
  return numbers.size() > 1 && numbers.size() < named;
}

}  // namespace

const Column& SourceColumn::column() const {
  if (audio) return *audio;
  return arrays != nullptr ? static_cast<const Column&>(*arrays) : *text;
}

SourceSplit::SourceSplit(Dataset dataset, const PrepareOptions& options)
    : dataset_(std::move(dataset)), options_(&options), group_field_(group_field_of(dataset_, options)) {
  for (const std::string& name : options.columns.empty() ? dataset_.column_names() : options.columns) {
    if (std::ranges::count(columns_, name, &SourceColumn::name) == 0) add_column(name);
  }
  const auto is_leader = [](const SourceColumn& column) { return column.audio && column.name == "audio"; };
  auto first = std::ranges::find_if(columns_, is_leader);
  if (first == columns_.end())
    first =
        std::ranges::find_if(columns_, [](const SourceColumn& column) { return column.audio != nullptr; });
  if (first != columns_.end()) std::rotate(columns_.begin(), first, first + 1);
  check_against_options();
  for (const std::string& name : options.whole_columns) {
    if (std::ranges::count(dataset_.column_names(), name) == 0) require_field(dataset_.metas(), name);
  }
  for (const SourceColumn& column : columns_) {
    if (options.segment_seconds && column.text != nullptr &&
        std::ranges::count(options.whole_columns, column.name) == 0 &&
        holds_a_transcript(dataset_, column.name, *column.text))
      transcript_ = column.name;
  }
  if (options.val_fraction > 0 && options.group_field.empty() && dataset_.traits().is_listing)
    find_shared_audio();
  if (!options.exclude.empty())
    excluded_ =
        read_row_list(options.exclude, {&dataset_, 1}, !options.split && dataset_.splits().size() > 1)[0];
}

const Metas& SourceSplit::metas() const {
  return has_labels_ ? dataset_.metas() : without_added_fields(dataset_.metas());
}

void SourceSplit::leave_out_labels(bool keeps_text) {
  has_labels_ = false;
  if (keeps_text) return;
  std::erase_if(columns_, [](const SourceColumn& column) { return column.name == "text"; });
  if (transcript_ == "text") transcript_.clear();
}

void SourceSplit::find_shared_audio() {
  for (const SourceColumn& column : columns_) {
    const FileTable* files = column.audio ? column.audio->files() : nullptr;
    if (shared_audio_ == nullptr && files != nullptr && is_shared_by_some(*files, dataset_.rows()))
      shared_audio_ = files;
  }
}

void SourceSplit::add_column(const std::string& name) {
  const Column& column = dataset_.column(name);
  const auto* audio = column.as_audio();
  SourceColumn& made = columns_.emplace_back(SourceColumn{.name = name,
                                                          .audio = {std::shared_ptr<void>(), audio},
                                                          .arrays = column.as_arrays(),
                                                          .text = column.as_text()});
  if (made.arrays != nullptr) made.form = made.arrays->summary();
  if (name == "waveform" && made.form && wants_audio(*options_) && can_be_audio(*made.form)) {
    made.audio = as_audio({std::shared_ptr<void>(), std::exchange(made.arrays, nullptr)}, dataset_.rows(),
                          dataset_.source());
  }
  if (made.audio) decide_on_audio(made);
  if (made.arrays != nullptr && options_->segment_seconds) check_for_cutting(made);
  if (made.form) made.encoding = encoding_for(*made.form);
  if (options_->is_flat() && made.encoding == CellEncoding::kNpy) {
    throw UsageError(
        {.file = dataset_.source()},
        fmt::format("the rows of '{}' differ in more than their length, so they fit no flat file", name),
        made.audio
            ? "pass " + option("channels")
            : fmt::format("choose another {}, or leave it out of {}", option("encoding"), option("columns")));
  }
}

void SourceSplit::decide_on_audio(SourceColumn& made) const {
  const AudioSummary& summary = made.audio->summary();
  const auto common = [](const std::optional<int>& chosen, const std::map<int, std::uint64_t>& rows_with) {
    return chosen.value_or(rows_with.size() == 1 ? rows_with.begin()->first : -1);
  };
  if (made.form || options_->is_flat()) {
    const int rate_hz = common(options_->audio.sample_rate, summary.sample_rates_hz);
    if (rate_hz < 0)
      throw UsageError({.file = dataset_.source()}, "rows differ in sample rate, so they fit no flat file",
                       "pass " + option("sample_rate"));
    made.form = {.dtype = DType::kFloat32,
                 .shape = Shape{common(options_->audio.channels, summary.channels), -1},
                 .rate = Rate{rate_hz, 1},
                 .time_axis = 1};
    if (made.name == "audio" && made.form->shape.value().front() > 2)
      made.speakers = common_speakers(*made.audio);
    return;
  }
  made.is_kept = options_->encoding == Encoding::kKeep;
  made.is_fitted = options_->encoding == Encoding::kAuto;
  if (made.is_fitted || options_->encoding == Encoding::kPcm16) {
    made.encoding = CellEncoding::kPcm16;
  } else if (options_->encoding == Encoding::kFloat32) {
    made.encoding = CellEncoding::kFloat32;
  } else {
    made.encoding = made.is_kept ? made.audio->stored_as() : CellEncoding::kAudioFile;
  }
  // Arrays that pass for audio have no cells of their own to keep.
  if (made.encoding == CellEncoding::kRaw)
    made = {.name = made.name, .audio = made.audio, .encoding = CellEncoding::kFloat32};
  // The bytes alone would lose each clip's scale.
  if (made.encoding == CellEncoding::kPcm)
    made = {.name = made.name, .audio = made.audio, .encoding = CellEncoding::kPcm16, .is_fitted = true};
}

Speakers SourceSplit::common_speakers(const AudioColumn& audio) const {
  std::set<Speakers> layouts;
  for (std::uint64_t row = 0; row < dataset_.rows() && layouts.size() < 2; ++row) {
    try {
      layouts.insert(converted(audio.open(row, local_storage()), options_->audio)->speakers());
    } catch (const DataError&) {
      continue;  // Packing reports it.
    }
  }
  if (layouts.size() < 2) return layouts.empty() ? 0 : *layouts.begin();
  throw UsageError({.file = dataset_.source()}, "rows differ in their loudspeakers, so they fit no flat file",
                   fmt::format("pass {}, or choose another {}", option("channels", "2"), option("encoding")));
}

void SourceSplit::check_for_cutting(SourceColumn& made) const {
  ArraySummary& form = made.form.value();
  if (!form.rate || !form.shape) {
    throw UsageError({.file = dataset_.source()},
                     fmt::format("the column '{}' has no rate, so it cannot be cut", made.name),
                     "give it one in a dataset.json, or leave it out of " + option("columns"));
  }
  const double frames = options_->segment_seconds.value() * form.rate->hz();
  if (std::abs(frames - std::round(frames)) > 1e-6 * frames) {
    throw UsageError(
        {.file = dataset_.source()},
        fmt::format("a segment would be {:.6g} frames of '{}'", frames, made.name),
        fmt::format("pass {}, for whole frames",
                    option("segment_seconds",
                           fmt::format("{:.12g}", std::max(1.0, std::round(frames)) / form.rate->hz()))));
  }
  form.shape->at(form.time_axis) = -1;
}

void SourceSplit::check_against_options() const {
  const PrepareOptions& options = *options_;
  const Place place{.file = dataset_.source()};
  const bool has_audio = !columns_.empty() && columns_.front().audio;
  const bool is_for_audio = options.encoding == Encoding::kFlac || options.encoding == Encoding::kFlac24;
  if (!has_audio && (wants_audio(options) || is_for_audio)) {
    throw UsageError(place, "has no audio for these options to apply to",
                     "leave them out; a waveform needs a rate of whole hertz");
  }
  const auto runs_in_time = [](const SourceColumn& column) {
    return column.audio || (column.form && column.form->rate);
  };
  if ((options.min_seconds || options.max_seconds || options.segment_seconds) &&
      std::ranges::none_of(columns_, runs_in_time)) {
    throw UsageError(place, "has no column with a rate, so seconds mean nothing in it",
                     "give one a rate in a dataset.json, or filter with " + option("where"));
  }
}

std::vector<std::string> SourceSplit::column_names() const {
  std::vector<std::string> names(columns_.size());
  std::ranges::transform(columns_, names.begin(), &SourceColumn::name);
  return names;
}

Json SourceSplit::empty_section() const {
  Json section{{"rows", 0U}, {"group_field", group_field_}, {"columns", Json::object()}};
  for (const SourceColumn& column : columns_) {
    Json& own = section["columns"][column.name] =
        column_section(column.encoding, column.form ? &*column.form : nullptr);
    if (column.speakers != 0) own["channel_mask"] = column.speakers;
  }
  return section;
}

std::uint64_t SourceSplit::identity() const {
  std::uint64_t identity = identity_with_added(metas());
  for (const SourceColumn& column : columns_)
    identity = with_part(identity, column.name, column.column().identity());
  return with_excluded(identity);
}

std::uint64_t SourceSplit::with_excluded(std::uint64_t hash) const {
  return excluded_.empty() ? hash : checksum(std::as_bytes(std::span(excluded_)), hash);
}

std::vector<SourceSplit::Length> SourceSplit::lengths(std::uint64_t row) const {
  std::vector<Length> found;
  for (const SourceColumn& column : columns_) {
    if (column.audio) {
      const AudioFormat format = options_->audio.applied_to(column.audio->format(row));
      found.push_back({format.frames, static_cast<double>(format.sample_rate_hz)});
    } else if (column.form && column.form->rate) {
      found.push_back(
          {column.arrays->shape(row, local_storage()).at(column.form->time_axis), column.form->rate->hz()});
    }
  }
  return found;
}

double SourceSplit::seconds(std::uint64_t row) const {
  double shortest = HUGE_VAL;
  for (const Length& length : lengths(row))
    shortest = std::min(shortest, static_cast<double>(length.frames) / length.rate_hz);
  return shortest;
}

FrameRange SourceSplit::frames_of(std::int64_t segment, std::int64_t frames, double rate_hz) const {
  if (!options_->segment_seconds) return {0, frames};
  const double exact = *options_->segment_seconds * rate_hz;
  const std::int64_t first = std::llround(exact * static_cast<double>(segment));
  return {first, std::min<std::int64_t>(frames - first, std::max(1LL, std::llround(exact)))};
}

std::int64_t SourceSplit::segments(std::uint64_t row) const {
  if (!options_->segment_seconds) return 1;
  std::int64_t fewest = INT64_MAX;
  for (const auto [frames, rate_hz] : lengths(row)) {
    const std::int64_t shortest = options_->keep_tail ? 1 : frames_of(0, INT64_MAX, rate_hz).count;
    auto count =
        static_cast<std::int64_t>(static_cast<double>(frames) / rate_hz / *options_->segment_seconds) + 1;
    while (count > 0 && frames_of(count - 1, frames, rate_hz).count < shortest) --count;
    fewest = std::min(fewest, count);
  }
  return fewest;
}

bool SourceSplit::is_cut(std::uint64_t row) const {
  return std::ranges::any_of(lengths(row), [&](const Length& length) {
    return frames_of(0, length.frames, length.rate_hz).count + 1 < length.frames;
  });
}

void SourceSplit::check_transcript(std::uint64_t row) const {
  if (transcript_.empty() || !is_cut(row)) return;
  const Place place = dataset_.metas().place(row);
  throw UsageError(
      {.file = place.file, .line = place.line, .row = row},
      fmt::format("lasts {:.6g} s, so its segments would not match their transcript '{}'", seconds(row),
                  transcript_),
      fmt::format(
          "leave out such rows with {}, or the text with {}; or pass {} if it holds for any part of a row",
          option("max_seconds"), option("columns"), option("whole_columns", transcript_)));
}

void SourceSplit::drop_transcripts(std::uint64_t row, Json& metas) const {
  if (!options_->whole_columns.empty() || !is_cut(row)) return;
  for (auto field = metas.begin(); field != metas.end();)
    field = names_a_transcript(field.key()) && field.key() != group_field_ ? metas.erase(field)
                                                                           : std::next(field);
}

double SourceSplit::packed_bytes(std::uint64_t row) const {
  constexpr double kEntriesAndMetas = 128;
  double bytes = kEntriesAndMetas;
  for (const SourceColumn& column : columns_) {
    if (column.audio && !column.is_kept) {
      const AudioFormat format = options_->audio.applied_to(column.audio->format(row));
      // FLAC's share is on the low side, so that a disk on which it would fit is not refused.
      const double sample_bytes = column.encoding == CellEncoding::kPcm16 ? 2 : 4;
      bytes += static_cast<double>(format.frames * format.channels) *
               (column.encoding == CellEncoding::kAudioFile ? 0.75 : sample_bytes);
    } else if (column.form && column.form->dtype && column.form->has_one_shape()) {
      bytes += static_cast<double>(array_bytes(*column.form->dtype, column.form->shape.value_or(Shape())));
    } else {
      bytes += static_cast<double>(column.column().stored_bytes()) / static_cast<double>(dataset_.rows());
    }
  }
  return bytes;
}

std::string SourceSplit::group_of(std::uint64_t row, const Json& metas) const {
  if (shared_audio_ != nullptr) return shared_audio_->files().file_of(row).path;
  const Json group = value_at(metas, group_field_);
  if (group.is_null()) return metas.empty() ? std::to_string(row) : to_hex(checksum(to_text(metas)));
  // "./a.wav" is the recording "a.wav".
  return group.is_string() ? std::filesystem::path(group.get<std::string>()).lexically_normal().string()
                           : to_text(group);
}

bool SourceSplit::belongs_to_val(std::uint64_t row, const Json& metas) const {
  if (options_->val_fraction == 0 || name() != "train") return false;
  return RandomKey(checksum(group_of(row, metas))).uniform() < options_->val_fraction;
}

void SourceSplit::note_group(std::uint64_t row, Json& metas) const {
  if (!metas.value(group_field_, Json()).is_null()) return;
  const std::string group = group_of(row, metas);
  metas[group_field_] = group;
}

}  // namespace shardwave
