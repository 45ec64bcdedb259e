#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/dataio/metas/row_filter.h"
#include "shardwave/sharder/prepare/fingerprints.h"
#include "shardwave/sharder/prepare/steps.h"

namespace shardwave {
namespace {

struct Verdict {
  bool is_filtered = false;
  bool is_known = false;
  std::optional<DataError> fault;
  std::int64_t segments = 0;
  double bytes = 0;
  /// Set if a packed row has the same.
  std::optional<std::uint64_t> media;
};

class Planner {
 public:
  explicit Planner(const PackedRows& packed) : packed_(packed) {}

  void add(const SourceSplit& split) {
    const std::size_t start = sized_.size();
    const std::vector<std::uint64_t> rows = select(split);
    if (split.options().dedupe) {
      const std::map<std::uint64_t, std::uint64_t> original_of = find_duplicates(split, rows);
      for (const auto& [row, original] : original_of)
        rejected_.push_back(rejection(split, row, "duplicate", fmt::format("equals row {}", original)));
      const auto own =
          std::ranges::subrange(sized_.begin() + static_cast<std::ptrdiff_t>(start), sized_.end());
      sized_.erase(
          std::ranges::remove_if(own, [&](const Sized& one) { return original_of.contains(one.row.row); })
              .begin(),
          sized_.end());
    }
    split_ends_.push_back(sized_.size());
  }

  Division finish(const PrepareOptions& options) const {
    for (const auto& [warning, splits] : splits_warning_of_) {
      if (splits == split_ends_.size()) options.source.observer.warn(warning);
    }
    double total = 0;
    for (const Sized& one : sized_) total += one.bytes;
    const double target =
        options.shard_bytes ? static_cast<double>(*options.shard_bytes) : usual_part_bytes(total);
    Division division{.notes = to_text({{"rejected", rejected_}, {"filtered", filtered_}})};
    for (std::uint64_t split = 0, start = 0; split < split_ends_.size(); start = split_ends_[split++]) {
      const std::uint64_t count = split_ends_[split] - start;
      for (std::uint64_t i = 0; i < count; ++i) {
        const Sized& one =
            sized_[start + (options.shuffle_seed
                                ? permute(i, count, RandomKey(*options.shuffle_seed).with(split))
                                : i)];
        if (i == 0 || static_cast<double>(division.parts.back().bytes) >= target)
          division.parts.push_back({.split = split, .first = division.rows.size()});
        division.rows.push_back(one.row);
        ++division.parts.back().count;
        division.parts.back().bytes += static_cast<std::uint64_t>(std::ceil(one.bytes));
      }
    }
    return division;
  }

 private:
  struct Sized {
    PlannedRow row;
    double bytes = 0;
  };

  Verdict judge(const SourceSplit& split, const RowFilter& filter, std::uint64_t row) const {
    const PrepareOptions& options = split.options();
    try {
      if (std::ranges::binary_search(split.excluded(), row) || !filter.keeps(row))
        return {.is_filtered = true};
      for (const SourceColumn& column : split.columns()) column.column().check_row(row);
      if (options.min_seconds || options.max_seconds) {
        const double seconds = split.seconds(row);
        if (seconds < options.min_seconds.value_or(0) || seconds > options.max_seconds.value_or(seconds))
          return {.is_filtered = true};
      }
      std::optional<std::uint64_t> media;
      if (!packed_.keys.empty()) {
        const RowKeys keys = keys_of_row(split, row, local_storage());
        if (keys.media && packed_.media.contains(*keys.media)) media = keys.media;
        if (packed_.keys.contains(keys.row)) return {.is_known = true, .media = media};
      }
      split.check_transcript(row);
      return {.segments = split.segments(row), .bytes = split.packed_bytes(row), .media = media};
    } catch (const DataError& fault) {
      return {.fault = fault};
    }
  }

  std::vector<std::uint64_t> select(const SourceSplit& split) {
    const RowFilter filter(split.options().where, split.dataset().metas(), split.dataset().has_old_reading());
    for (const std::string& warning : filter.warnings()) ++splits_warning_of_[warning];
    const std::uint64_t count = split.dataset().rows();
    std::vector<std::uint64_t> rows;
    std::unordered_set<std::uint64_t> still_listed;
    std::map<std::uint64_t, std::uint64_t> media_of_new_rows;
    ordered_for(
        count, 256, [&](std::uint64_t row) { return judge(split, filter, row); },
        [&](std::uint64_t row, const Verdict& verdict) {
          if (row % 256 == 0) split.options().source.observer.progress({"planning", "rows", row, count});
          if (verdict.media && verdict.is_known) still_listed.insert(*verdict.media);
          if (verdict.media && !verdict.is_known) media_of_new_rows[row] = *verdict.media;
          if (verdict.fault) {
            rejected_.push_back(reject_bad_row(split, row, *verdict.fault));
          } else if (verdict.is_filtered) {
            ++filtered_;
          } else if (verdict.segments > 0) {
            rows.push_back(row);
          } else if (!verdict.is_known) {
            rejected_.push_back(rejection(
                split, row, "short", fmt::format("lasts {:.6g} s, less than a segment", split.seconds(row))));
          }
          for (std::int64_t segment = 0; segment < verdict.segments; ++segment) {
            sized_.push_back({{row, segment}, verdict.bytes / static_cast<double>(verdict.segments)});
          }
        });
    // Beside the packed row, it is a second caption or the like. Without, it is that row.
    for (const auto& [row, media] : media_of_new_rows) {
      if (still_listed.contains(media) || split.options().dedupe) continue;
      const Place place = split.dataset().metas().place(row);
      throw UsageError({.file = place.file, .line = place.line, .row = row},
                       "is in the dataset already, with other fields or text",
                       "appending would hold it twice, so prepare the source anew in another folder");
    }
    return rows;
  }

  const PackedRows& packed_;
  std::vector<Sized> sized_;
  std::vector<std::uint64_t> split_ends_;
  Json rejected_ = Json::array();
  std::uint64_t filtered_ = 0;
  /// A value that one split lacks may be in another.
  std::map<std::string, std::size_t> splits_warning_of_;
};

}  // namespace

double usual_part_bytes(double total_bytes) {
  return std::max(std::clamp(total_bytes / 256, 0x1p24, 0x1p30), total_bytes / 4096);
}

Division divide_rows(const std::vector<SourceSplit>& splits, const PackedRows& packed) {
  Planner planner(packed);
  for (const SourceSplit& split : splits) planner.add(split);
  return planner.finish(splits.front().options());
}

}  // namespace shardwave
