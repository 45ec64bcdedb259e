#include "shardwave/loaders/plan/batch_form.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/loaders/plan/audio_target.h"
#include "shardwave/loaders/rows/sampler.h"

namespace shardwave {
namespace {

constexpr std::int64_t kOpenLength = -1;
/// Keeps a product that should be whole from being rounded up.
constexpr double kSlack = 1e-6;

[[noreturn]] void refuse(const OpenSource& source, const std::string& column, const std::string& finding,
                         const std::string& remedy) {
  throw UsageError({.file = source.dataset.source()}, fmt::format("the column '{}' {}", column, finding),
                   remedy);
}

std::int64_t capped(double frames) {
  return static_cast<std::int64_t>(std::min(frames, static_cast<double>(kMaxArrayBytes) + 1));
}

/// With the length of its rows, or kOpenLength, and the rate that they have.
ColumnForm stored_form(const OpenSource& source, std::size_t index, const AudioTarget& target,
                       const LoaderSettings& settings) {
  const UsedColumn& column = source.columns[index];
  ColumnForm form{.name = column.name, .index = index, .is_audio = column.audio != nullptr};
  if (column.audio) {
    const int rate_hz = target.sample_rate.value_or(1);
    const std::optional<double> seconds = common_seconds(source, column, settings);
    form.shape = {target.channels.value_or(1),
                  seconds ? capped(std::ceil((*seconds * rate_hz) - kSlack)) : kOpenLength};
    form.time_axis = 1;
    form.rate = Rate{rate_hz, 1};
  } else {
    const ArraySummary& summary = column.arrays->summary();
    form.shape = summary.shape.value_or(Shape{kOpenLength, kOpenLength});
    form.time_axis = static_cast<std::size_t>(summary.time_axis);
    form.rate = summary.rate;
    const bool is_open = form.frames() == kOpenLength;
    if (!summary.dtype || std::ranges::count(form.shape, kOpenLength) > (is_open ? 1 : 0))
      refuse(source, column.name, "has rows of several shapes or types", "leave the column out");
    form.dtype = summary.dtype.value_or(form.dtype);
    if (is_open && column.is_whole) form.shape[form.time_axis] = source.kept.most_frames_in(column.name);
  }
  if (column.is_whole) form.rate.reset();
  return form;
}

/// Counts time in clips, where some columns have no rate. Returns a clip's seconds, or NaN.
double align_by_lengths(const OpenSource& source, std::span<ColumnForm* const> timed) {
  double seconds = NAN;
  for (ColumnForm* column : timed) {
    if (column->shape.empty() || (column->frames() < 1 && timed.size() > 1)) {
      refuse(source, column->name,
             "has rows of several lengths, so it can be aligned with the others only by rates",
             "give all columns a rate in a dataset.json, or put this one in " + option("whole_columns"));
    }
    if (column->rate) seconds = static_cast<double>(column->frames()) / column->rate->hz();
    column->rate = Rate{std::max<std::int64_t>(1, column->frames()), 1};
  }
  return seconds;
}

void set_grid(BatchForm& form, const OpenSource& source, std::span<ColumnForm* const> timed) {
  Rate& grid = form.grid;
  for (const ColumnForm* column : timed) {
    const Rate rate = column->rate.value_or(Rate{1, 1});
    const std::int64_t factor = rate.seconds / std::gcd(grid.seconds, rate.seconds);
    if (static_cast<double>(grid.seconds) * static_cast<double>(factor) > 1e11) {
      refuse(source, column->name, "has a rate whose frames never meet those of the others",
             "write it as a fraction, like \"44100/2048\"");
    }
    grid = {std::gcd(grid.frames, rate.frames), grid.seconds * factor};
  }
  for (ColumnForm* column : timed) {
    const Rate rate = column->rate.value_or(grid);
    column->frames_per_point = rate.frames / grid.frames * (grid.seconds / rate.seconds);
  }
}

/// Whether the column's rows differ in length, within a source or, if it runs in time, between sources.
bool has_uneven_rows(const LoaderSettings& settings, std::size_t index, const AudioTarget& target) {
  std::set<std::int64_t> lengths;
  for (const OpenSource& source : settings.sources) {
    if (source.columns[index].text != nullptr) continue;
    const ColumnForm form = stored_form(source, index, target, settings);
    if (form.frames() == kOpenLength) return true;
    if (form.rate) lengths.insert(form.frames());
  }
  return lengths.size() > 1;
}

void leave_uncut(std::span<ColumnForm* const> timed, const LoaderSettings& settings,
                 const AudioTarget& target) {
  for (ColumnForm* column : timed) {
    column->follows_batch = !column->shape.empty() && has_uneven_rows(settings, column->index, target);
    if (column->follows_batch) column->shape[column->time_axis] = 1;
    column->rate.reset();
  }
}

/// Gives the columns that run in the clip's time the length of a crop.
void cut(BatchForm& form, const OpenSource& source, const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  std::vector<ColumnForm*> timed;
  for (ColumnForm& column : form.columns) {
    if (!source.columns[column.index].is_whole) timed.push_back(&column);
  }
  if (!options.seconds && !options.frames && !form.buckets) {
    leave_uncut(timed, settings, form.audio);
    return;
  }
  if (timed.empty())
    throw UsageError({}, "no column is left to crop",
                     fmt::format("leave out {} and {}, or some of {}", option("seconds"), option("frames"),
                                 option("whole_columns")));
  if (const auto lacking =
          std::ranges::find_if(timed, [](const ColumnForm* column) { return !column->rate; });
      lacking != timed.end()) {
    if (!options.frames) {
      refuse(source, (*lacking)->name, "has no rate, so seconds mean nothing in it",
             fmt::format("give it one in a dataset.json, crop by {}, or put it in {}", option("frames"),
                         option("whole_columns")));
    }
    form.seconds_per_unit = align_by_lengths(source, timed);
  }
  set_grid(form, source, timed);
  const auto hz_of = [](const ColumnForm* column) { return column->rate.value_or(Rate{}).hz(); };
  const double units = options.frames ? static_cast<double>(*options.frames) / hz_of(timed[0])
                                      : options.seconds.value_or(HUGE_VAL);
  for (ColumnForm* column : timed) {
    column->shape[column->time_axis] = capped(std::round(units * hz_of(column)));
    if (column->frames() < 1)
      refuse(source, column->name, "has no frame in so short a crop",
             fmt::format("raise {} or {}", option("seconds"), option("frames")));
  }
  if (1 / form.grid.hz() > units) {
    options.observer.warn(fmt::format(
        "{}: the columns' frames meet only every {:.6g} {}, so crops start only there and leave out the rest",
        source.dataset.source(), 1 / form.grid.hz(), form.seconds_per_unit == 1 ? "s" : "of a clip"));
  }
}

BatchForm form_of(const OpenSource& source, const AudioTarget& target, const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  BatchForm form{.audio = target};
  if (settings.has_buckets()) form.buckets = bucket_rules(options);
  for (std::size_t i = 0; i < source.columns.size(); ++i) {
    if (source.columns[i].text != nullptr) continue;
    ColumnForm& column = form.columns.emplace_back(stored_form(source, i, target, settings));
    column.views = options.views;
    column.batch_time_axis = options.layout == Layout::kStored ? column.time_axis : 0;
    if (options.layout == Layout::kTimeLast && !column.shape.empty())
      column.batch_time_axis = column.shape.size() - 1;
    const auto wanted = options.dtypes.find(column.name);
    if (wanted == options.dtypes.end()) continue;
    if (!can_cast(column.dtype, wanted->second)) {
      refuse(source, column.name,
             fmt::format("is {}, which cannot become {}", name_of(column.dtype), name_of(wanted->second)),
             "choose a floating type, or for whole numbers another whole one");
    }
    column.dtype = wanted->second;
  }
  if (source.columns.empty())
    throw UsageError({.file = source.dataset.source()}, "has neither audio nor arrays",
                     "name a source that has");
  cut(form, source, settings);
  return form;
}

/// Two sources can share a batch if these are equal. The rows of a whole column may differ in length.
std::string description_of(const BatchForm& form, const OpenSource& source, std::size_t index) {
  const auto found = std::ranges::find(form.columns, index, &ColumnForm::index);
  if (found == form.columns.end()) return "text";
  std::vector<std::string> lengths;
  for (const std::int64_t length : found->shape) lengths.push_back(std::to_string(length));
  const UsedColumn& used = source.columns[index];
  if (!lengths.empty() && (found->rate || found->follows_batch || used.is_whole))
    lengths[found->time_axis] = "time";
  const std::optional<Rate> rate =
      found->follows_batch && !used.audio ? used.arrays->summary().rate : found->rate;
  return fmt::format("{} ({}){}", found->is_audio ? "audio" : name_of(found->dtype), fmt::join(lengths, ", "),
                     rate ? fmt::format(" at {} Hz", rate->hz()) : "");
}

void check_audio_options(const BatchForm& form, const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  const OpenSource& source = settings.sources[0];
  const ColumnForm* audio = form.leading_audio();
  const bool converts = options.sample_rate || options.channels || options.resampler != ResamplerKind::kAuto;
  if (audio == nullptr && asks_for_audio(options)) {
    throw UsageError({.file = source.dataset.source()}, "none of the columns is audio",
                     converts ? fmt::format("leave out {}, {} and {}", option("sample_rate"),
                                            option("channels"), option("resampler"))
                              : "leave out the augmentations and transforms");
  }
  if (audio == nullptr) return;
  for (const ColumnForm& column : form.columns) {
    if (!options.speeds.empty() && column.rate && !column.is_audio)
      refuse(source, column.name, "would not follow a change of speed",
             fmt::format("leave out {} or the column", option("speeds")));
  }
  settings.transforms.check({audio->follows_batch ? INT64_MAX : audio->frames(),
                             form.audio.sample_rate.value_or(0), form.audio.channels.value_or(0)});
}

std::vector<RowFields::Number> slot_numbers_of(const BatchForm& form, const LoaderSettings& settings) {
  const std::optional<std::int64_t> views = settings.options.views;
  std::vector<RowFields::Number> numbers{{"row", DType::kInt64}, {"start_s", DType::kFloat64, views}};
  for (const ColumnForm& column : form.columns) numbers.push_back({column.length_name, DType::kInt64, views});
  if (settings.sources.size() > 1) numbers.push_back({"source", DType::kInt64});
  if (settings.options.evaluate) numbers.push_back({"mask", DType::kBool});
  if (!settings.options.speeds.empty()) numbers.push_back({"speed", DType::kFloat64, views});
  if (settings.options.frames) numbers.push_back({"start_frame", DType::kInt64, views});
  return numbers;
}

void check_names(const BatchForm& form, const LoaderSettings& settings) {
  const LoaderOptions& options = settings.options;
  const ExampleForm& example = settings.transforms.form();
  std::vector<std::string> typed = example.arrays;
  typed.insert(typed.end(), example.audio.begin(), example.audio.end());
  std::vector<std::string> names = typed;
  for (const UsedColumn& column : settings.sources[0].columns) {
    if (column.text != nullptr) names.push_back(column.name);
  }
  names.insert(names.end(), options.text_fields.begin(), options.text_fields.end());
  if (!options.caption_fields.empty()) names.emplace_back(kCaptionName);
  std::ranges::transform(form.slot_numbers, std::back_inserter(names), &RowFields::Number::name);
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      throw UsageError({}, fmt::format("a batch would have two arrays called '{}'", name),
                       "choose other columns or fields");
  }
  for (const auto& [name, dtype] : options.dtypes) {
    if (std::ranges::count(typed, name) == 0 && !example.is_open)
      throw UsageError(
          {}, fmt::format("{} names '{}', which is no column or number field in use", option("dtypes"), name),
          suggest(name, typed));
  }
}

void check_crop_holds_rows(const OpenSource& source, const ColumnForm& column, int sample_rate_hz,
                           const LoaderOptions& options) {
  const UsedColumn& used = source.columns[column.index];
  const double slowest_speed = bucket_rules(options).slowest_speed;
  // Unset for arrays that are cropped by frames alone.
  const std::optional<Rate> rate = used.audio ? Rate{sample_rate_hz, 1} : used.arrays->summary().rate;
  const double hz = rate.value_or(Rate{1, 1}).hz();
  const double longest = used.audio ? seconds_in(source.kept.longest_audio()) * hz
                                    : static_cast<double>(source.kept.most_frames_in(column.name));
  // Resampling rounds a length up by less than a frame.
  if (longest / slowest_speed < static_cast<double>(column.frames() + 1)) return;
  const double fitting = static_cast<double>(column.frames()) * slowest_speed / hz;
  throw UsageError(
      {.file = source.dataset.source()},
      fmt::format("has rows of up to {:g} {}, whose crops would not match their transcript '{}'",
                  longest / hz, rate ? "s" : "frames", source.transcript),
      fmt::format("leave out {} to get whole rows, {}or name '{}' in {} if it holds for any part of a row",
                  option(options.frames ? "frames" : "seconds"),
                  rate ? fmt::format("set {} to leave out longer ones, ",
                                     option("max_seconds", fmt::format("{}", fitting)))
                       : "",
                  source.transcript, option("whole_columns")));
}

}  // namespace

Shape ColumnForm::batch_shape(std::int64_t size, std::int64_t frames) const {
  Shape lengths = shape;
  if (!lengths.empty()) {
    lengths.erase(lengths.begin() + static_cast<std::ptrdiff_t>(time_axis));
    lengths.insert(lengths.begin() + static_cast<std::ptrdiff_t>(batch_time_axis), frames);
  }
  if (views) lengths.insert(lengths.begin(), *views);
  lengths.insert(lengths.begin(), size);
  return lengths;
}

double ColumnForm::bytes_on_a_rank(const Bucket& bucket, const Ranks& ranks, std::int64_t frames) const {
  const Shape lengths = batch_shape((bucket.size + ranks.world_size - 1) / ranks.world_size, frames);
  return std::accumulate(
      lengths.begin(), lengths.end(), static_cast<double>(size_of(dtype)),
      [](double bytes, std::int64_t length) { return bytes * static_cast<double>(length); });
}

std::int64_t BatchForm::frames_for(const ColumnForm& column, const Bucket& bucket) const {
  if (!buckets || !column.rate) return column.frames();
  // A speed is rounded to a whole sample rate, which may stretch a row a little more.
  const double margin = buckets->slowest_speed < 1 ? 1 + 2e-4 : 1;
  const double seconds = buckets->padded_seconds(bucket.longest) * margin;
  return std::clamp<std::int64_t>(capped(std::ceil((seconds * column.rate->hz()) - kSlack)), 1,
                                  column.frames());
}

bool BatchForm::follows_batch() const { return std::ranges::any_of(columns, &ColumnForm::follows_batch); }

const ColumnForm* BatchForm::leading_audio() const {
  const auto runs_in_time = [](const ColumnForm& column) { return column.rate || column.follows_batch; };
  const ColumnForm* leading = nullptr;
  for (const ColumnForm& column : columns) {
    if (column.is_audio && (leading == nullptr || (runs_in_time(column) && !runs_in_time(*leading))))
      leading = &column;
  }
  return leading;
}

BatchForm batch_form_of(const LoaderSettings& settings) {
  const AudioTarget target = audio_target_of(settings);
  const OpenSource& first = settings.sources[0];
  BatchForm form = form_of(first, target, settings);
  for (const OpenSource& source : std::span(settings.sources).subspan(1)) {
    const BatchForm other = form_of(source, target, settings);
    for (std::size_t i = 0; i < source.columns.size(); ++i) {
      const std::string own = description_of(other, source, i);
      if (const std::string firsts = description_of(form, first, i); own != firsts) {
        refuse(source, source.columns[i].name,
               fmt::format("is {}, but {} in {}", own, firsts, first.dataset.source()),
               "leave it out, or make the two alike");
      }
    }
    for (std::size_t i = 0; i < form.columns.size(); ++i) {
      ColumnForm& column = form.columns[i];
      if (!column.shape.empty())
        column.shape[column.time_axis] = std::max(column.frames(), other.columns[i].frames());
    }
  }
  check_audio_options(form, settings);
  form.slot_numbers = slot_numbers_of(form, settings);
  check_names(form, settings);
  return form;
}

std::size_t most_bytes_of(const ColumnForm& column, const BatchForm& form, std::span<const Bucket> buckets,
                          const Ranks& ranks) {
  double most = 0;
  for (const Bucket& bucket : buckets)
    most = std::max(most, column.bytes_on_a_rank(bucket, ranks, form.frames_for(column, bucket)));
  if (most <= kMaxArrayBytes) return static_cast<std::size_t>(most);
  throw UsageError({}, fmt::format("a batch would pass the limit of {} GiB", kMaxArrayBytes >> 30U),
                   fmt::format("lower {} or the batch size", option("seconds")));
}

void check_transcripts(const LoaderSettings& settings, const BatchForm& form) {
  if (!settings.options.seconds && !settings.options.frames) return;
  for (const OpenSource& source : settings.sources) {
    for (const ColumnForm& column : form.columns) {
      if (column.rate && !source.transcript.empty())
        check_crop_holds_rows(source, column, form.audio.sample_rate.value_or(1), settings.options);
    }
  }
}

}  // namespace shardwave
