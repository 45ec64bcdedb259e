#include "shardwave/loaders/rows/kept_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/row_filter.h"

namespace shardwave {
namespace {

bool orders_by_duration(const LoaderOptions& options) {
  return options.by_duration || options.global_batch_seconds;
}

bool has_open_length(const UsedColumn& column) {
  return column.is_whole && column.arrays != nullptr && !column.arrays->summary().has_one_shape();
}

bool has_time_axis(const UsedColumn& column) {
  return column.arrays != nullptr && !column.arrays->summary().shape.value_or(Shape()).empty();
}

/// Rounded up, so that a bucket always holds the last frame.
Ticks ticks_of(std::int64_t frames, const Rate& rate) {
  const __uint128_t scaled = static_cast<__uint128_t>(frames) * rate.seconds * kTicksPerSecond;
  return static_cast<Ticks>((scaled + rate.frames - 1) / rate.frames);
}

/// Goes through a source's rows for KeptRows.
class Scan {
 public:
  Scan(const Dataset& dataset, const std::vector<std::string>& where, std::span<const UsedColumn> columns,
       std::span<const std::uint64_t> excluded, const LoaderOptions& options, bool needs_durations,
       bool needs_longest)
      : dataset_(dataset),
        filter_(where, dataset.metas(), dataset.has_old_reading()),
        columns_(columns),
        excluded_(excluded),
        options_(options),
        needs_durations_(needs_durations),
        needs_longest_(needs_longest),
        most_frames_(columns.size()) {}

  Json write(IndexWriter& writer) {
    constexpr std::uint64_t kGrain = 4096;
    SectionWriter& rows = writer.section("rows");
    SectionWriter& ends = writer.section("ends");
    ordered_for(
        dataset_.rows(), kGrain, [&](std::uint64_t row) { return look_at(row); },
        [&](std::uint64_t row, const Finding& finding) {
          if (finding.is_unreadable) writer.section("unreadable").add(row);
          if (finding.is_kept) {
            count_in(row, finding);
            rows.add(row);
            if (orders_by_duration(options_)) ends.add(total_);
          }
          if ((row + 1) % kGrain == 0 || row + 1 == dataset_.rows())
            options_.observer.progress({"choosing rows", "rows", row + 1, dataset_.rows()});
        });
    const bool is_plain =
        rows.size() == dataset_.rows() * sizeof(std::uint64_t) && !orders_by_duration(options_);
    Json summary{{"hash", is_plain ? 0 : hash_}, {"longest_audio", longest_audio_}, {"bins", Json::array()}};
    summary["warnings"] = filter_.warnings();
    for (const auto& [start, bin] : histogram_.bins)
      summary["bins"].push_back({start, bin.rows, bin.sum, bin.longest});
    for (std::size_t i = 0; i < columns_.size(); ++i)
      summary["most_frames"][columns_[i].name] = most_frames_[i];
    return summary;
  }

 private:
  struct Finding {
    bool is_kept = false;
    bool is_unreadable = false;
    Ticks duration = 1;
    Ticks audio_duration = 0;
    /// For each column, if any has an open length.
    std::vector<std::int64_t> frames;
  };

  Finding look_at(std::uint64_t row) const {
    if (std::ranges::binary_search(excluded_, row) || !filter_.keeps(row)) return {};
    try {
      Finding finding = measure(row);
      const double seconds = seconds_in(finding.duration);
      constexpr double kRounding = 1.0 / kTicksPerSecond;
      finding.is_kept = seconds >= options_.min_seconds.value_or(0) &&
                        seconds < options_.max_seconds.value_or(HUGE_VAL) + kRounding;
      return finding;
    } catch (const DataError&) {
      return {.is_kept = !orders_by_duration(options_), .is_unreadable = true};
    }
  }

  Finding measure(std::uint64_t row) const {
    Finding finding;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const UsedColumn& column = columns_[i];
      const auto frames = [&] {
        return column.arrays->shape(row, *options_.storage).at(column.arrays->summary().time_axis);
      };
      if (column.stored->unreadable().count > 0) column.stored->check_row(row);
      const bool is_measured = needs_longest_ && !column.is_whole;
      if (has_open_length(column) || (is_measured && has_time_axis(column))) {
        finding.frames.resize(columns_.size());
        finding.frames[i] = frames();
      }
      if (!(needs_durations_ || is_measured) || !column.has_duration()) continue;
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
    hash_ = RandomKey(hash_).with(row).with(orders_by_duration(options_) ? finding.duration : 0).bits();
    total_ += finding.duration;
    longest_audio_ = std::max(longest_audio_, finding.audio_duration);
    if (options_.global_batch_seconds) {
      const double longest = std::ceil(options_.seconds.value_or(HUGE_VAL) * kTicksPerSecond);
      histogram_.add(static_cast<Ticks>(std::min(static_cast<double>(finding.duration), longest)));
    }
    for (std::size_t i = 0; i < finding.frames.size(); ++i)
      most_frames_[i] = std::max(most_frames_[i], finding.frames[i]);
  }

  const Dataset& dataset_;
  RowFilter filter_;
  std::span<const UsedColumn> columns_;
  std::span<const std::uint64_t> excluded_;
  const LoaderOptions& options_;
  bool needs_durations_;
  bool needs_longest_;

  std::uint64_t hash_ = 0;
  Ticks total_ = 0;
  Ticks longest_audio_ = 0;
  DurationHistogram histogram_;
  std::vector<std::int64_t> most_frames_;
};

/// A column's identity alone would miss a file that was mended at the same size.
std::uint64_t inputs_of(std::span<const UsedColumn> columns, const ListedRows& excluded) {
  std::uint64_t inputs = excluded.identity;
  for (const UsedColumn& column : columns) {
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
    return split_in(dataset.metas().pick(0, {&field, 1})[0]) == dataset.split();
  });
}

}  // namespace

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
  const bool measures = has_durations_ || options.min_seconds || options.max_seconds;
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
  const bool needs_scan = std::ranges::any_of(columns, [](const UsedColumn& column) {
    return has_open_length(column) || column.stored->unreadable().count > 0;
  });
  if (!needs_scan && !needs_longest && !measures && where.empty() && excluded.rows.empty()) return;

  kind_ = fmt::format("kept-rows-3 {} {} {} {} {} {} {} {} {}", dataset.split(), dataset.has_old_reading(),
                      to_text(Json::array({where, options.columns, options.whole_columns})),
                      options.min_seconds.value_or(-1), options.max_seconds.value_or(-1), options.by_duration,
                      options.global_batch_seconds ? options.seconds.value_or(0) : -1, excluded.rows.empty(),
                      needs_longest);
  const auto build = [&](IndexWriter& writer) {
    return Scan(dataset, where, columns, excluded.rows, options, measures, needs_longest).write(writer);
  };
  index_ =
      open_index({.source = source_, .kind = kind_, .inputs = inputs_of(columns, excluded), .build = build},
                 {.observer = observer_});
  rows_ = RowSet(index_, "rows");
  unreadable_ = RowSet(index_, "unreadable");
  for (const std::string warning : index_->summary().at("warnings")) observer_.warn(warning);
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

Ticks KeptRows::total_duration() const { return ends()[rows_.size() - 1]; }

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
