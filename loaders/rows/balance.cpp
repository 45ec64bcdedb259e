#include "shardwave/loaders/rows/balance.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

/// What the rows of one class share.
constexpr std::uint64_t kClassLength = std::uint64_t{1} << 40U;

std::uint64_t length_of_row(const Labels& labels, const LabelCounts& counts) {
  if (labels.names.empty()) return kClassLength / counts.unlabelled;
  std::uint64_t length = 0;
  for (const std::string& name : labels.names) length += kClassLength / counts.rows_with.at(name);
  return length;
}

}  // namespace

void Balance::join_spellings(const FieldClasses& known) {
  std::vector<std::uint64_t> sums(known.names.size());
  for (const auto& [name, count] : counts.rows_with) {
    const auto found = known.numbers.find(name);
    if (found == known.numbers.end()) continue;
    if (sums[found->second] > 0) --classes;
    sums[found->second] += count;
  }
  for (auto& [name, count] : counts.rows_with) {
    if (const auto found = known.numbers.find(name); found != known.numbers.end())
      count = sums[found->second];
  }
}

std::uint64_t Balance::hash() const {
  std::uint64_t sum = counts.unlabelled;
  for (const auto& [name, count] : counts.rows_with) sum = checksum(name, sum + count);
  return sum;
}

BalancedRows::BalancedRows(const Dataset& dataset, std::span<const RowSet> buckets, std::uint64_t kept_hash,
                           const Balance& balance, const LoaderOptions& options) {
  const LabelCounts& counts = balance.counts;
  const auto build = [&](IndexWriter& writer) {
    const std::optional<std::string> field = find_field(dataset.metas(), options.balance);
    const FieldPicker picker(dataset.metas(), field ? std::vector{*field} : std::vector<std::string>());
    for (std::size_t bucket = 0; bucket < buckets.size(); ++bucket) {
      SectionWriter& ends = writer.section(std::to_string(bucket));
      std::uint64_t end = 0;
      const auto length_at = [&](std::uint64_t place) {
        return length_of_row(
            field ? labels_in(picker.pick(buckets[bucket][place])[0], options.class_separator) : Labels(),
            counts);
      };
      ordered_for(buckets[bucket].size(), 4096, length_at,
                  [&](std::uint64_t, std::uint64_t length) { ends.add(end += length); });
    }
    return Json::object();
  };
  Json meant{dataset.split(), options.balance, options.class_separator, kept_hash, balance.hash()};
  for (const RowSet& rows : buckets) meant.push_back(rows.size());
  index_ = open_index({.source = dataset.source(),
                       .kind = fmt::format("balance-1 {}", checksum(to_text(meant))),
                       .inputs = identity_with_added(dataset.metas()),
                       .build = build},
                      {.observer = options.observer});

  const double stretch =
      static_cast<double>(balance.classes * kClassLength) / static_cast<double>(balance.rows);
  for (std::size_t bucket = 0; bucket < buckets.size(); ++bucket) {
    const Records<std::uint64_t>& ends =
        ends_.emplace_back(index_->records<std::uint64_t>(std::to_string(bucket)));
    positions_.push_back(
        ends.size() == 0
            ? 0
            : std::max<std::uint64_t>(1, std::llround(static_cast<double>(ends[ends.size() - 1]) / stretch)));
  }
}

std::uint64_t BalancedRows::place_at(std::size_t bucket, std::uint64_t position, RandomKey key) const {
  const std::span<const std::uint64_t> ends = ends_[bucket].range(0, ends_[bucket].size());
  const __uint128_t scaled = (static_cast<__uint128_t>(position) * ends.back()) + key.below(ends.back());
  return std::ranges::upper_bound(ends, static_cast<std::uint64_t>(scaled / positions_[bucket])) -
         ends.begin();
}

}  // namespace shardwave
