#include "shardwave/sharder/add_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/described/description.h"
#include "shardwave/dataio/described/parent.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/sharder/pack/pack_job.h"
#include "shardwave/sharder/pack/split_writer.h"
#include "shardwave/sharder/source_state.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

class ColumnWriter {
 public:
  ColumnWriter(const std::string& source, const AddColumnOptions& options)
      : source_(source), options_(options) {
    OpenOptions open = options.source;
    for (const std::string& name : splits_of(source, open)) {
      open.split = name;
      if (std::ranges::count(splits_.emplace_back(source, open).column_names(), options.name) > 0) {
        throw UsageError({.file = source}, fmt::format("already has a column '{}'", options.name),
                         "choose another name");
      }
    }
  }

  Json recipe() const {
    std::uint64_t identity = 0;
    for (const Dataset& split : splits_)
      identity = checksum(fmt::format("{} {}", split.split(), state_of(split, split.column_names()).version),
                          identity);
    const Rate rate = options_.rate.value_or(Rate{});
    return {{"column", options_.name},
            {"made_by", options_.made_by},
            {"rate", {rate.frames, rate.seconds}},
            {"time_axis", options_.time_axis},
            {"shard_rows", options_.shard_rows},
            {"source", to_hex(identity)}};
  }

  Plan plan() const {
    Plan plan;
    for (std::uint64_t split = 0; split < splits_.size(); ++split) {
      const std::uint64_t rows = splits_[split].rows();
      for (std::uint64_t first = 0; first < rows; first += options_.shard_rows) {
        plan.parts.push_back(
            {.split = split, .first = first, .rows = std::min(options_.shard_rows, rows - first)});
      }
    }
    return plan;
  }

  Json write(FileSystem& fs, const stdfs::path& out, const PackJob& job, std::uint64_t number,
             const MakeValues& make, Progress& progress) const {
    const Part& part = job.parts()[number];
    const Dataset& split = splits_[part.split];
    SplitWriter writer(fs, out, split.split(), job.number_of(number), {options_.name});
    Json section;
    for (std::uint64_t row = part.first; row < part.first + part.rows;) {
      const std::uint64_t count = std::min(options_.batch_rows, part.first + part.rows - row);
      const std::vector<Array> values = make(split, row, count);
      if (values.size() != count) {
        throw UsageError({.file = source_, .row = row},
                         fmt::format("{} values were made for {} rows", values.size(), count),
                         "make one for each row");
      }
      for (const Array& value : values) {
        require_same_form(section, section_for(value), row);
        if (row++ == 0) check_rate(split, value);
        std::vector<EncodedCell> cells;
        cells.push_back(encode_array(value, CellEncoding::kRaw, job.work_folder()));
        writer.add(cells, nullptr);
      }
      progress.done += count;
      options_.source.observer.progress(progress);
    }
    return {{"rows", writer.commit()}, {"section", section}};
  }

  Json merge(const PackJob& job, const stdfs::path& out) const {
    Json description{{"format", kDescriptionFormat},
                     {"version", kDescriptionVersion},
                     {"prepared", {{"recipe", recipe()}}},
                     {"parent", describe_parent(source_, options_.source, out)}};
    Json section;
    for (std::uint64_t number = 0; number < job.parts().size(); ++number) {
      const Json record = job.record_of(number);
      const Dataset& parent = splits_[job.parts()[number].split];
      require_same_form(section, record.at("section"), job.parts()[number].first);
      Json& split = description["splits"][parent.split()];
      if (split.is_null())
        split = {{"parent_identity", to_hex(parent.metas().identity())},
                 {"columns", {{options_.name, section}}}};
      add_to_split(split, record.at("rows"));
    }
    return description;
  }

 private:
  Json section_for(const Array& value) const {
    ArraySummary form{.dtype = value.dtype(),
                      .shape = value.shape(),
                      .rate = options_.rate,
                      .time_axis = options_.time_axis};
    const bool has_time = options_.time_axis >= 0 && options_.time_axis < std::ssize(value.shape());
    if (has_time) (*form.shape)[options_.time_axis] = -1;
    if (!has_time && (options_.time_axis != 0 || options_.rate)) {
      throw UsageError({}, fmt::format("the values have no axis {}", options_.time_axis),
                       "fix time_axis, or leave out the rate");
    }
    Json section = column_section(CellEncoding::kRaw, &form);
    section["made_by"] = options_.made_by;
    return section;
  }

  /// A wrong rate would shift every crop of the column against the audio. `value` is the first row's.
  void check_rate(const Dataset& split, const Array& value) const {
    if (!options_.rate || std::ranges::count(split.column_names(), "audio") == 0) return;
    const auto* audio = dynamic_cast<const AudioColumn*>(&split.column("audio"));
    if (audio == nullptr || (audio->unreadable().count > 0 && audio->unreadable().first == 0)) return;
    const double audio_s = audio->format(0).seconds();
    const double own_s = static_cast<double>(value.shape()[options_.time_axis]) / options_.rate->hz();
    if (std::abs(own_s - audio_s) <= (0.05 * audio_s) + (3 / options_.rate->hz())) return;
    options_.source.observer.warn(fmt::format(
        "{} (row 0): at its rate '{}' lasts {:.4g} s, but the audio {:.4g} s; check rate and time_axis",
        source_, options_.name, own_s, audio_s));
  }

  void require_same_form(Json& first, const Json& next, std::uint64_t row) const {
    if (first.is_null()) first = next;
    if (first == next) return;
    const auto form = [](const Json& section) {
      return section["dtype"].get<std::string>() + " " + to_text(section["shape"]);
    };
    throw UsageError({.file = source_, .row = row},
                     fmt::format("its value is {}, but earlier ones are {}", form(next), form(first)),
                     "let rows differ only along time_axis");
  }

  const std::string& source_;
  const AddColumnOptions& options_;
  std::vector<Dataset> splits_;
};

}  // namespace

std::uint64_t add_column(const std::string& source, const stdfs::path& out, const AddColumnOptions& options,
                         const MakeValues& make, FileSystem& fs) {
  options.task.check("tasks");
  if (options.name.empty()) throw UsageError({}, "the column has no name", "give it one");
  if (options.batch_rows == 0 || options.shard_rows == 0)
    throw UsageError({}, "batch_rows and shard_rows cannot be 0", "raise them");
  if (is_within(source, out))
    throw UsageError({.file = out}, "is or contains the source", "name a new or empty folder");
  const ColumnWriter writer(source, options);
  const Json recipe = writer.recipe();
  PackJob job(fs, out, options.source.observer);
  if (job.published()) {
    const Json& stored = job.published()->at("prepared").at("recipe");
    require_same_recipe(stored, recipe, out, "name another folder");
    if (stored != recipe)
      throw UsageError({.file = out}, "already holds a column made from other data", "name another folder");
    return 0;
  }
  job.begin(recipe, {}, [&] { return writer.plan(); });
  const std::vector<std::uint64_t> parts = job.claim(options.task);
  Progress progress{"adding", "rows"};
  for (const std::uint64_t part : parts) progress.total += job.parts()[part].rows;
  for (const std::uint64_t part : parts) job.finish(part, writer.write(fs, out, job, part, make, progress));
  return job.merge_if_complete([&](const Json&) { return writer.merge(job, out); });
}

}  // namespace shardwave
