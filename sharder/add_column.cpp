#include "shardwave/sharder/add_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/content.h"
#include "shardwave/dataio/formats/dataset_json/parent.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/job/job.h"
#include "shardwave/sharder/job/stored.h"
#include "shardwave/sharder/same_values.h"
#include "shardwave/sharder/shards/split_writer.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// What is stored of a single column is not a list.
Json one_or_all(const Json& list) { return list.size() == 1 ? list.front() : list; }

class ColumnWriter {
 public:
  ColumnWriter(const std::string& source, const AddColumnsOptions& options)
      : source_(source), options_(options) {
    for (const NewColumn& column : options.columns) {
      if (column.name.empty()) throw UsageError({}, "the column has no name", "give it one");
      if (std::ranges::count(names_, column.name) > 0)
        throw UsageError({}, fmt::format("two columns are named '{}'", column.name),
                         "give each its own name");
      names_.push_back(column.name);
    }
    splits_ = open_splits(source, options.source);
    for (const Dataset& split : splits_) {
      const std::vector<std::string> taken = split.column_names();
      if (const auto both = std::ranges::find_first_of(taken, names_); both != taken.end()) {
        throw UsageError({.file = source}, fmt::format("already has a column '{}'", *both),
                         "choose another name");
      }
    }
  }

  Json recipe() const {
    std::uint64_t identity = 0;
    for (const Dataset& split : splits_)
      identity = with_part(identity, split.split(), state_of(split, split.column_names()).version);
    Json recipe;
    for (const NewColumn& column : options_.columns) {
      const Rate rate = column.rate.value_or(Rate{});
      recipe["column"].push_back(column.name);
      recipe["made_by"].push_back(column.made_by);
      recipe["rate"].push_back({rate.frames, rate.seconds});
      recipe["time_axis"].push_back(column.time_axis);
    }
    for (Json& list : recipe) list = one_or_all(list);
    recipe["shard_rows"] = options_.shard_rows;
    recipe["source"] = to_hex(identity);
    return recipe;
  }

  Division divide() const {
    Division division;
    for (std::uint64_t split = 0; split < splits_.size(); ++split)
      division.add_runs(split, splits_[split].rows(), options_.shard_rows);
    if (division.parts.empty()) throw DataError({.file = source_}, "has no rows", "check the source");
    return division;
  }

  void write(const Job& job, std::uint64_t number, const MakeRows& make, Progress& progress) const {
    const Part& part = job.parts()[number];
    const Dataset& split = splits_[part.split];
    SplitWriter writer(job.fs(), job.out(), split.split(), job.number_of(number), names_);
    std::vector<Json> sections(names_.size());
    for (std::uint64_t row = part.first; row < part.first + part.count;) {
      const std::uint64_t count = std::min(options_.batch_rows, part.first + part.count - row);
      const std::vector<std::vector<Array>> values = make(split, row, count);
      if (values.size() != count) {
        throw UsageError({.file = source_, .row = row},
                         fmt::format("{} values were made for {} rows", values.size(), count),
                         "make one for each row");
      }
      for (const std::vector<Array>& of_row : values)
        writer.add(cells_of(of_row, split, row++, sections, job.work_folder()), nullptr);
      progress.done += count;
      options_.source.observer.progress(progress);
    }
    job.finish(number, {{"rows", writer.commit()}, {"section", one_or_all(sections)}});
  }

  Json merge(const Job& job) const {
    Json description{{"format", kDescriptionFormat},
                     {"version", kDescriptionVersion},
                     {"prepared", {{"recipe", recipe()}}},
                     {"parent", describe_parent(source_, options_.source, job.out())}};
    for (const Dataset& split : splits_) {
      description["parent"]["made_from"][split.split()] =
          describe_contents(split, options_.made_from.empty() ? split.column_names() : options_.made_from,
                            options_.source.observer);
    }
    std::vector<Json> sections(names_.size());
    for (std::uint64_t number = 0; number < job.parts().size(); ++number) {
      const Json record = job.record_of(number);
      const Dataset& parent = splits_[job.parts()[number].split];
      Json& split = description["splits"][parent.split()];
      const bool is_first = split.is_null();
      if (is_first) split["parent_identity"] = to_hex(parent.metas().identity());
      for (std::size_t i = 0; i < names_.size(); ++i) {
        const Json& own = names_.size() == 1 ? record.at("section") : record.at("section").at(i);
        require_same_form(sections[i], own, job.parts()[number].first);
        if (is_first) split["columns"][names_[i]] = own;
      }
      add_to_split(split, record.at("rows"));
    }
    return description;
  }

  /// Whether the finished overlay in `out` is of the source as it is now, which may have been copied or
  /// touched.
  bool has_made(const Json& published, const stdfs::path& out) const {
    Json parent = published.at("parent");
    const bool has_record = parent.erase("made_from") > 0;
    Json now = describe_parent(source_, options_.source, out);
    // The rows tell whether they were read alike.
    for (Json* side : {&parent, &now}) side->erase("old_reading");
    if (parent != now) return false;
    const Json& stored = published.at("splits");
    const auto has_same_rows = [&](const Dataset& split) {
      return split.rows() == 0 ||
             (stored.contains(split.split()) &&
              stored[split.split()].at("parent_identity") == to_hex(split.metas().identity()));
    };
    if (!std::ranges::all_of(splits_, has_same_rows)) return false;
    const Section recorded = Section(published, out / kDescriptionName).section("parent");
    if (has_record) {
      return std::ranges::none_of(splits_, [&](const Dataset& split) {
        return find_changed_column(recorded, split, options_.source.observer).has_value();
      });
    }
    // Version 1 has no record of the content.
    std::int64_t written_ns = 0;
    for (const Dataset& split : splits_)
      for_each_file(split, [&](const auto&, const FileStamp& stamp) {
        written_ns = std::max(written_ns, stamp.modified_ns);
      });
    return written_ns <= stamp_of(out / kDescriptionName).value().modified_ns;
  }

  /// Where no `made_by` tells, the first rows are made again to see whether `out` is from this function. One
  /// that gives other values at each call cannot be judged.
  void require_same_function(const stdfs::path& out, const MakeRows& make) const {
    if (!std::ranges::all_of(options_.columns, &std::string::empty, &NewColumn::made_by)) return;
    const Part first = divide().parts.front();
    const Dataset& split = splits_[first.split];
    const std::uint64_t count = std::min(options_.batch_rows, first.count);
    const auto made_anew = [&] {
      std::vector<Array> values;
      for (const std::vector<Array>& of_row : make(split, 0, count))
        values.insert(values.end(), of_row.begin(), of_row.end());
      return values;
    };
    const Dataset overlay(out, {.split = split.split(), .observer = options_.source.observer});
    std::vector<Array> stored;
    for (std::uint64_t row = 0; row < count; ++row) {
      for (const std::string& name : names_)
        stored.push_back(overlay.arrays(name).read(row, local_storage()));
    }
    const std::vector<Array> fresh = made_anew();
    if (could_be_same_values(stored, fresh) || !could_be_same_values(fresh, made_anew())) return;
    throw UsageError({.file = out}, "already holds other values than this function gives for its first rows",
                     "delete that folder, or name another");
  }

  std::string old_rows_option() const { return splits_.front().old_rows_option(); }

 private:
  std::vector<EncodedCell> cells_of(const std::vector<Array>& values, const Dataset& split, std::uint64_t row,
                                    std::vector<Json>& sections, const stdfs::path& spool_folder) const {
    if (values.size() != names_.size()) {
      throw UsageError({.file = source_, .row = row},
                       fmt::format("{} values were made for {} columns", values.size(), names_.size()),
                       "make one for each column");
    }
    std::vector<EncodedCell> cells;
    for (std::size_t i = 0; i < values.size(); ++i) {
      require_same_form(sections[i], section_for(options_.columns[i], values[i]), row);
      if (row == 0) check_rate(options_.columns[i], split, values[i]);
      cells.push_back(encode_array(values[i], CellEncoding::kRaw, spool_folder));
    }
    return cells;
  }

  static Json section_for(const NewColumn& column, const Array& value) {
    ArraySummary form{
        .dtype = value.dtype(), .shape = value.shape(), .rate = column.rate, .time_axis = column.time_axis};
    const bool has_time = column.time_axis >= 0 && column.time_axis < std::ssize(value.shape());
    if (has_time) (*form.shape)[column.time_axis] = -1;
    if (!has_time && (column.time_axis != 0 || column.rate)) {
      throw UsageError({}, fmt::format("the values have no axis {}", column.time_axis),
                       "fix time_axis, or leave out the rate");
    }
    Json section = column_section(CellEncoding::kRaw, &form);
    section["made_by"] = column.made_by;
    return section;
  }

  /// A wrong rate would shift every crop of the column against the audio. `value` is the first row's.
  void check_rate(const NewColumn& column, const Dataset& split, const Array& value) const {
    if (!column.rate || std::ranges::count(split.column_names(), "audio") == 0) return;
    const auto* audio = split.column("audio").as_audio();
    if (audio == nullptr || (audio->unreadable().count > 0 && audio->unreadable().first == 0)) return;
    const double audio_s = audio->format(0).seconds();
    const double own_s = static_cast<double>(value.shape()[column.time_axis]) / column.rate->hz();
    if (std::abs(own_s - audio_s) <= (0.05 * audio_s) + (3 / column.rate->hz())) return;
    options_.source.observer.warn(fmt::format(
        "{} (row 0): at its rate '{}' lasts {:.4g} s, but the audio {:.4g} s; check rate and time_axis",
        source_, column.name, own_s, audio_s));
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
  const AddColumnsOptions& options_;
  std::vector<std::string> names_;
  std::vector<Dataset> splits_;
};

}  // namespace

std::uint64_t add_column(const std::string& source, const stdfs::path& out, const AddColumnOptions& options,
                         const MakeValues& make, FileSystem& fs) {
  const AddColumnsOptions one{.source = options.source,
                              .columns = {{options.name, options.made_by, options.rate, options.time_axis}},
                              .batch_rows = options.batch_rows,
                              .shard_rows = options.shard_rows,
                              .task = options.task};
  const auto make_rows = [&](const Dataset& split, std::uint64_t first, std::uint64_t count) {
    std::vector<std::vector<Array>> rows;
    for (const Array& value : make(split, first, count)) rows.push_back({value});
    return rows;
  };
  return add_columns(source, out, one, make_rows, fs);
}

std::vector<std::string> makers_in(const stdfs::path& out) {
  const Json recipe = Job::recipe_in(out);
  std::vector<std::string> makers;
  if (!recipe.contains("made_by")) return makers;
  // A single text counts as a list of itself.
  for (const Json& maker : recipe["made_by"]) {
    if (maker.is_string()) makers.push_back(maker);
  }
  return makers;
}

std::uint64_t add_columns(const std::string& source, const stdfs::path& out, const AddColumnsOptions& options,
                          const MakeRows& make, FileSystem& fs) {
  options.task.check("tasks");
  if (options.columns.empty()) throw UsageError({}, "there is no column to add", "name one");
  if (options.batch_rows == 0 || options.shard_rows == 0)
    throw UsageError({}, "batch_rows and shard_rows cannot be 0", "raise them");
  if (is_within(source, out))
    throw UsageError({.file = out}, "is or contains the source", "name a new or empty folder");
  const ColumnWriter writer(source, options);
  const Json recipe = writer.recipe();
  Job job(fs, out, options.source.observer);
  if (job.published()) {
    const Json& stored = job.published()->at("prepared").at("recipe");
    require_same_recipe(stored, recipe, out, "name another folder");
    if (writer.has_made(*job.published(), out)) {
      writer.require_same_function(out, make);
      return 0;
    }
    const bool was_read_otherwise = job.published()->at("version") == 1 && !writer.old_rows_option().empty();
    throw UsageError({.file = out}, "already holds a column made from other data",
                     was_read_otherwise
                         ? fmt::format("name another folder, or pass {} for the rows that 0.1.0 read",
                                       option("old_reading", "true"))
                         : "name another folder");
  }
  const std::optional<SharedFile>& shared = options.shared_file;
  const stdfs::path shared_path = job.work_folder() / ("shared-" + (shared ? shared->name : ""));
  const auto set_up = [&] {
    if (shared && !stamp_of(shared_path)) write_atomically(fs, shared_path, bytes_of(shared->make()));
  };
  const auto write = [&](const std::vector<std::uint64_t>& parts) {
    // While this task has unfinished parts, nobody can publish and so remove the file.
    if (shared && !parts.empty()) shared->use(shared_path);
    Progress progress{"adding", "rows", 0, job.rows_in(parts)};
    for (const std::uint64_t part : parts) writer.write(job, part, make, progress);
  };
  const auto merge = [&] {
    if (shared) write_atomically(fs, out / shared->name, bytes_of(stored_text(shared_path)));
    return writer.merge(job);
  };
  return job.run({.recipe = recipe,
                  .outputs = shared ? std::vector{shared->name} : std::vector<std::string>(),
                  .task = options.task,
                  .divide = [&] { return writer.divide(); },
                  .set_up = set_up,
                  .write = write,
                  .merge = merge});
}

}  // namespace shardwave
