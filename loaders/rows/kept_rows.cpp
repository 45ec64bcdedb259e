#include "shardwave/loaders/rows/kept_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/dataio/row_list.h"

namespace shardwave {
namespace {

std::uint64_t identity_of(std::span<const std::uint64_t> rows, const Dataset& dataset) {
  return checksum(std::as_bytes(rows), dataset.metas().identity());
}

IndexPtr index_of_list(const std::filesystem::path& file, std::span<const Dataset> datasets,
                       const Observer& observer) {
  const auto build = [&](IndexWriter& writer) {
    const std::vector<std::vector<std::uint64_t>> lists = read_row_list(file, datasets);
    Json identities = Json::array();
    for (std::size_t i = 0; i < lists.size(); ++i) {
      SectionWriter& section = writer.section(std::to_string(i));
      for (const std::uint64_t row : lists[i]) section.add(row);
      identities.push_back(identity_of(lists[i], datasets[i]));
    }
    return Json{{"identities", identities}};
  };
  Json meant = Json::array();
  for (const Dataset& dataset : datasets)
    meant.push_back({dataset.split(), dataset.splits(), dataset.rows(), dataset.metas().identity()});
  const std::optional<FileStamp> settled = settled_stamp_of(file);
  if (!settled) open_file(file);  // Says why it is not there.
  const FileStamp stamp = settled.value_or(FileStamp{});
  return open_index({.source = file,
                     .kind = "row-list-1 " + to_text(meant),
                     .inputs = checksum(record_bytes(stamp)),
                     .build = build},
                    {.observer = observer});
}

bool orders_by_duration(const LoaderOptions& options) {
  return options.by_duration || options.global_batch_seconds;
}

bool has_open_length(const UsedColumn& column) {
  return column.is_whole && column.arrays != nullptr && !column.arrays->summary().has_one_shape();
}

bool has_time_axis(const UsedColumn& column) {
  return column.arrays != nullptr && !column.arrays->summary().shape.value_or(Shape()).empty();
}

/// Of files that have not been scanned, only the missing ones are known to be bad.
bool has_known_faults(const UsedColumn& column) {
  const Column& stored = *column.stored;
  if (stored.is_scanned()) return stored.unreadable().count > 0;
  return stored.files() != nullptr && stored.files()->lacks_files();
}

void check_for_known_fault(const UsedColumn& column, std::uint64_t row) {
  const Column& stored = *column.stored;
  if (has_known_faults(column) && (stored.is_scanned() || stored.files()->lacks_file(row)))
    stored.check_row(row);
}

/// Rounded up, so that a bucket always holds the last frame.
Ticks ticks_of(std::int64_t frames, const Rate& rate) {
  const __uint128_t scaled = static_cast<__uint128_t>(frames) * rate.seconds * kTicksPerSecond;
  return static_cast<Ticks>((scaled + rate.frames - 1) / rate.frames);
}

/// Goes through a source's rows for KeptRows.
struct Scan {
  const Dataset& dataset;
  RowFilter filter;
  std::span<const UsedColumn> columns;
  std::span<const std::uint64_t> excluded;
  const LoaderOptions& options;
  bool needs_durations;
  bool needs_longest;

  std::uint64_t hash = 0;
  Ticks total = 0;
  Ticks longest_audio = 0;
  DurationHistogram histogram;
  std::vector<std::int64_t> most_frames = std::vector<std::int64_t>(columns.size());

  Json write(IndexWriter& writer) {
    constexpr std::uint64_t kGrain = 4096;
    SectionWriter& rows = writer.section("rows");
    SectionWriter& ends = writer.section("ends");
    ordered_for(
        dataset.rows(), kGrain, [&](std::uint64_t row) { return look_at(row); },
        [&](std::uint64_t row, const Finding& finding) {
          if (finding.is_unreadable) writer.section("unreadable").add(row);
          if (finding.is_kept) {
            count_in(row, finding);
            rows.add(row);
            if (orders_by_duration(options)) ends.add(total);
          }
          if ((row + 1) % kGrain == 0 || row + 1 == dataset.rows())
            options.observer.progress({"choosing rows", "rows", row + 1, dataset.rows()});
        });
    const bool is_plain =
        rows.size() == dataset.rows() * sizeof(std::uint64_t) && !orders_by_duration(options);
    Json summary{{"hash", is_plain ? 0 : hash},
                 {"longest_audio", longest_audio},
                 {"total", total},
                 {"bins", Json::array()}};
    summary["warnings"] = filter.warnings();
    for (const auto& [start, bin] : histogram.bins)
      summary["bins"].push_back({start, bin.rows, bin.sum, bin.longest});
    for (std::size_t i = 0; i < columns.size(); ++i) summary["most_frames"][columns[i].name] = most_frames[i];
    return summary;
  }

  struct Finding {
    bool is_kept = false;
    bool is_unreadable = false;
    Ticks duration = 1;
    Ticks audio_duration = 0;
    /// For each column, if any has an open length.
    std::vector<std::int64_t> frames;
  };

  Finding look_at(std::uint64_t row) const {
    if (std::ranges::binary_search(excluded, row) || !filter.keeps(row)) return {};
    try {
      Finding finding = measure(row);
      const double seconds = seconds_in(finding.duration);
      constexpr double kRounding = 1.0 / kTicksPerSecond;
      finding.is_kept = seconds >= options.min_seconds.value_or(0) &&
                        seconds < options.max_seconds.value_or(HUGE_VAL) + kRounding;
      return finding;
    } catch (const DataError&) {
      return {.is_kept = !orders_by_duration(options), .is_unreadable = true};
    }
  }

  Finding measure(std::uint64_t row) const {
    Finding finding;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const UsedColumn& column = columns[i];
      const auto frames = [&] {
        return column.arrays->shape(row, *options.storage).at(column.arrays->summary().time_axis);
      };
      check_for_known_fault(column, row);
      const bool is_measured = needs_longest && !column.is_whole;
      if (has_open_length(column) || (is_measured && has_time_axis(column))) {
        finding.frames.resize(columns.size());
        finding.frames[i] = frames();
      }
      if (!(needs_durations || is_measured) || !column.has_duration()) continue;
      const AudioFormat format = column.audio ? column.audio->format(row) : AudioFormat{};
      const Ticks duration = column.audio
                                 ? ticks_of(format.frames, {format.sample_rate_hz, 1})
                                 : ticks_of(frames(), column.arrays->summary().rate.value_or(Rate{1, 1}));
      finding.duration = std::max(finding.duration, duration);
      if (column.audio) finding.audio_duration = std::max(finding.audio_duration, duration);
    }
    return finding;
  }

  void count_in(std::uint64_t row, const Finding& finding) {
    hash = RandomKey(hash).with(row).with(orders_by_duration(options) ? finding.duration : 0).bits();
    total += finding.duration;
    longest_audio = std::max(longest_audio, finding.audio_duration);
    if (options.global_batch_seconds) {
      const double longest = std::ceil(options.seconds.value_or(HUGE_VAL) * kTicksPerSecond);
      histogram.add(static_cast<Ticks>(std::min(static_cast<double>(finding.duration), longest)));
    }
    for (std::size_t i = 0; i < finding.frames.size(); ++i)
      most_frames[i] = std::max(most_frames[i], finding.frames[i]);
  }
};

/// A column's identity alone would miss a file that was mended at the same size.
std::uint64_t inputs_of(std::span<const UsedColumn> columns, const ListedRows& excluded) {
  std::uint64_t inputs = excluded.identity;
  for (const UsedColumn& column : columns) {
    if (!column.stored->is_scanned()) {
      const FileTable* files = column.stored->files();
      const std::uint64_t version = files != nullptr ? files->listed_version() : 0;
      inputs = checksum(fmt::format("{} {}", column.stored->listed_identity(), version), inputs);
      continue;
    }
    const RowTally unreadable = column.stored->unreadable();
    inputs = checksum(fmt::format("{} {} {} {}", column.stored->identity(), unreadable.count,
                                  unreadable.first, column.audio ? column.audio->summary().seconds : 0),
                      inputs);
  }
  return inputs;
}

/// Whether a condition is on the field whose value, in this split's first row, is the split's name.
bool chooses_splits(const std::vector<std::string>& where, const Dataset& dataset) {
  const RowFilter filter(where, dataset.metas());
  return std::ranges::any_of(filter.fields(), [&](const std::string& field) {
    // A list, as GigaSpeech's, also tells rows apart within a split.
    const Json value = dataset.metas().pick(0, {&field, 1})[0];
    return !value.is_array() && split_in(value) == dataset.split();
  });
}

}  // namespace

std::vector<ListedRows> listed_rows(const std::filesystem::path& file, std::span<const Dataset> datasets,
                                    const Observer& observer) {
  const IndexPtr index = file.empty() ? nullptr : index_of_list(file, datasets, observer);
  std::vector<ListedRows> lists;
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    if (!index) {
      lists.push_back({.identity = identity_of({}, datasets[i])});
      continue;
    }
    const Records<std::uint64_t> rows = index->records<std::uint64_t>(std::to_string(i));
    lists.push_back({rows.range(0, rows.size()), index->summary().at("identities").at(i), index});
  }
  return lists;
}

RowSet::RowSet(IndexPtr index, std::string_view section)
    : index_(std::move(index)), rows_(index_->records<std::uint64_t>(section)), count_(rows_->size()) {}

KeptRows::KeptRows(const LoaderSource& source, std::span<const UsedColumn> columns,
                   const ListedRows& excluded, const LoaderOptions& options, bool needs_longest)
    : source_(source.dataset.source()),
      observer_(options.observer),
      has_durations_(orders_by_duration(options)),
      rows_(source.dataset.rows()) {
  const Dataset& dataset = source.dataset;
  if (dataset.rows() == 0) throw DataError({.file = source_}, "has no rows", "name a source with data in it");
  const bool measures = has_durations_ || options.min_seconds || options.max_seconds || options.weight_power;
  if (measures && std::ranges::none_of(columns, &UsedColumn::has_duration)) {
    throw UsageError({.file = source_}, "has no column with a rate, so seconds mean nothing in it",
                     "give one a rate in a dataset.json");
  }
  std::vector<std::string> where = options.where;
  where.insert(where.end(), source.where.begin(), source.where.end());
  has_conditions_ = !where.empty();
  if (dataset.splits().size() > 1 && !dataset.old_rows_option().empty() && chooses_splits(where, dataset)) {
    throw UsageError({.file = source_},
                     fmt::format("a condition on the splits' field would see only the rows of the split '{}'",
                                 dataset.split()),
                     "choose the split in its place, or open all rows with " + option("split", "all"));
  }
  // Lengths take a scan of all files, which asking for a total shares with the other ranks.
  for (const UsedColumn& column : columns) {
    if (measures || needs_longest) column.stored->unreadable();
  }
  const bool needs_scan = std::ranges::any_of(
      columns, [](const UsedColumn& column) { return has_open_length(column) || has_known_faults(column); });
  if (!needs_scan && !needs_longest && !measures && where.empty() && excluded.rows.empty()) return;

  kind_ = fmt::format("kept-rows-4 {} {} {} {} {} {} {} {} {} {}", dataset.split(), dataset.has_old_reading(),
                      to_text(Json::array({where, options.columns, options.whole_columns})),
                      options.min_seconds.value_or(-1), options.max_seconds.value_or(-1), options.by_duration,
                      options.global_batch_seconds ? options.seconds.value_or(0) : -1, excluded.rows.empty(),
                      needs_longest, measures);
  const auto build = [&](IndexWriter& writer) {
    return Scan{dataset,      RowFilter(where, dataset.metas(), dataset.has_old_reading()),
                columns,      excluded.rows,
                options,      measures,
                needs_longest}
        .write(writer);
  };
  const std::uint64_t fields = has_conditions_ ? identity_with_added(dataset.metas()) : 0;
  index_ = open_index(
      {.source = source_, .kind = kind_, .inputs = inputs_of(columns, excluded) + fields, .build = build},
      {.observer = observer_});
  rows_ = RowSet(index_, "rows");
  unreadable_ = RowSet(index_, "unreadable");
  for (const std::string warning : index_->summary().at("warnings"))
    observer_.warn(dataset.splits().size() > 1
                       ? fmt::format("in the split '{}', {}", dataset.split(), warning)
                       : warning);
  if (rows_.size() == 0 && unreadable_.size() == 0) {
    throw DataError(
        {.file = source_},
        fmt::format("none of its {} rows{} passes the filters", dataset.rows(),
                    dataset.splits().size() > 1 ? fmt::format(" in the split '{}'", dataset.split()) : ""),
        fmt::format("loosen {}, {}, {} or {}", option("where"), option("min_seconds"), option("max_seconds"),
                    option("exclude")));
  }
}

std::uint64_t KeptRows::hash() const {
  return index_ ? index_->summary().at("hash").get<std::uint64_t>() : 0;
}

std::int64_t KeptRows::most_frames_in(const std::string& column) const {
  return index_->summary().at("most_frames").at(column);
}

Ticks KeptRows::longest_audio() const { return index_->summary().at("longest_audio"); }

Ticks KeptRows::duration_at(std::uint64_t position) const {
  const Records<Ticks> all = ends();
  return all[position] - (position == 0 ? 0 : all[position - 1]);
}

Ticks KeptRows::total_duration() const { return index_->summary().at("total"); }

std::pair<std::uint64_t, double> KeptRows::row_at(Ticks time) const {
  const std::span<const Ticks> all = ends().range(0, rows_.size());
  const auto position = static_cast<std::uint64_t>(std::ranges::upper_bound(all, time) - all.begin());
  const Ticks duration = duration_at(position);
  return {rows_[position],
          static_cast<double>(time - (all[position] - duration)) / static_cast<double>(duration)};
}

DurationHistogram KeptRows::histogram() const {
  DurationHistogram histogram;
  for (const Json& bin : index_->summary().at("bins")) histogram.bins[bin[0]] = {bin[1], bin[2], bin[3]};
  return histogram;
}

std::vector<RowSet> KeptRows::in_buckets(std::span<const Bucket> buckets) const {
  if (buckets.size() == 1) return {rows_};
  std::vector<Ticks> edges;
  for (const Bucket& bucket : buckets.first(buckets.size() - 1)) edges.push_back(bucket.longest);
  const auto build = [&](IndexWriter& writer) {
    std::vector<SectionWriter*> sections(buckets.size());
    for (std::size_t i = 0; i < buckets.size(); ++i) sections[i] = &writer.section(std::to_string(i));
    for (std::uint64_t position = 0; position < rows_.size(); ++position)
      sections[std::ranges::lower_bound(edges, duration_at(position)) - edges.begin()]->add(rows_[position]);
    return Json::object();
  };
  const std::string kind = fmt::format("buckets-1 {} {}", checksum(std::as_bytes(std::span(edges))), kind_);
  const IndexPtr index = open_index({.source = source_, .kind = kind, .inputs = hash(), .build = build},
                                    {.observer = observer_});
  std::vector<RowSet> sets;
  sets.reserve(buckets.size());
  for (std::size_t i = 0; i < buckets.size(); ++i) sets.emplace_back(index, std::to_string(i));
  return sets;
}

}  // namespace shardwave
