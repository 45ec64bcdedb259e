#include "shardwave/loaders/fetch/demand.h"

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/sharder/cache/layout.h"
#include "shardwave/sharder/cache/node_cache.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kBytesAhead = 1U << 28U;

double rank_slots_of(const LoaderSettings& settings, const Bucket& bucket) {
  return std::ceil(static_cast<double>(bucket.size) / settings.ranks.world_size);
}

double node_slots_of(const LoaderSettings& settings, const Bucket& bucket) {
  const Ranks& ranks = settings.ranks;
  return static_cast<double>(
      std::min(bucket.size / settings.node.count,
               (bucket.size + ranks.world_size - 1) / ranks.world_size * ranks.local_world_size));
}

/// Going by a sample of keys, which may miss rare ones.
std::size_t most_partners(const LoaderSettings& settings, bool only_from_its_sources) {
  const auto counts = [&](const Partner& partner) {
    return !only_from_its_sources || partner.source.value_or(0) < settings.sources.size();
  };
  std::ptrdiff_t most = 0;
  for (std::uint64_t i = 0; i < 256; ++i)
    most = std::max(most, std::ranges::count_if(settings.transforms.plan(RandomKey(i)), counts));
  return static_cast<std::size_t>(most);
}

/// Of a row's stored bytes, on average.
double share_in_crop(const UsedColumn& used, const ColumnForm& column, std::int64_t frames, double rows) {
  if (!column.rate) return 1;
  if (used.audio)
    return std::min(1.0, static_cast<double>(frames) / column.rate->hz() / used.audio->typical_seconds());
  if (used.stored->files() != nullptr) return 1;
  const auto bytes = static_cast<double>(array_bytes(used.arrays->summary().dtype.value_or(column.dtype),
                                                     column.batch_shape(1, frames))) /
                     column.views.value_or(1);
  return std::min(1.0, bytes * rows / std::max(1.0, static_cast<double>(used.stored->stored_bytes())));
}

}  // namespace

Demand::Demand(const LoaderSettings& settings, const BatchForm& form, const Sampler& sampler)
    : rank_slots_(rank_slots_of(settings, sampler.choices().largest_bucket())),
      node_slots_(node_slots_of(settings, sampler.choices().largest_bucket())),
      crops_per_row_(settings.options.crops_per_row),
      steps_in_making_(settings.options.prefetch_batches + 1),
      crops_in_slot_((1 + most_partners(settings, false)) * settings.options.views.value_or(1)),
      reads_anywhere_(most_partners(settings, true) > 0 || settings.options.shuffle == Shuffle::kUniform),
      has_blocks_(!reads_anywhere_ && settings.options.shuffle == Shuffle::kLanes &&
                  !settings.options.replacement && !settings.options.by_duration && !settings.balance &&
                  !settings.options.evaluate && !settings.has_buckets()),
      crops_vary_(!settings.options.evaluate && (settings.options.seconds || settings.options.frames)) {
  for (std::size_t i = 0; i < settings.sources.size(); ++i)
    sources_.push_back(demand_of(i, settings, form, sampler));
  for (const OpenSource& source : settings.partner_sources)
    partner_bytes_ += static_cast<double>(source.stored_bytes + (source.dataset.rows() * kPageBytes));
}

Demand::Source Demand::demand_of(std::size_t index, const LoaderSettings& settings, const BatchForm& form,
                                 const Sampler& sampler) const {
  constexpr double kWithHashes = 1.001;
  const OpenSource& opened = settings.sources[index];
  const auto rows = static_cast<double>(opened.dataset.rows());
  const auto columns = static_cast<double>(opened.columns.size());
  // A run of bytes takes whole pages, so on average one more in each column.
  const double edges = static_cast<double>(kPageBytes) * columns;
  const Bucket& largest = sampler.choices().largest_bucket();
  Source source{.row_bytes = static_cast<double>(opened.stored_bytes) / rows,
                .blocking = sampler.choices().blocking[index][0]};
  for (const ColumnForm& column : form.columns) {
    const UsedColumn& used = opened.columns[column.index];
    const FileTable* files = used.stored->files();
    if (files != nullptr && !files->files().member_of) {
      source.has_loose_files = true;
      source.shares_files = source.shares_files || files->file_count() < opened.dataset.rows();
    }
    source.crop_bytes += static_cast<double>(used.stored->stored_bytes()) / rows *
                         share_in_crop(used, column, form.frames_for(column, largest), rows);
  }
  source.paged_crop_bytes = (source.crop_bytes + edges) * static_cast<double>(crops_in_slot_);

  // Lanes deal out blocks. Without them a node's rows lie scattered, and with a uniform shuffle everywhere.
  const bool deals_blocks = has_blocks_ || ((settings.options.replacement || settings.options.by_duration) &&
                                            !settings.has_buckets());
  const auto kept = static_cast<double>(opened.kept.rows().size());
  const double positions =
      settings.options.by_duration ? static_cast<double>(sampler.positions_of(index, 0)) : kept;
  const double block_rows = deals_blocks ? static_cast<double>(source.blocking.block_rows) : 1;
  const double position_bytes = source.row_bytes * kept / positions;
  source.block_bytes =
      std::min(((block_rows + ((block_rows - 1) * ((rows / kept) - 1))) * position_bytes) + edges,
               block_rows * (position_bytes + edges));
  double slots_in_all_buckets = 0;
  for (const Bucket& bucket : sampler.choices().buckets)
    slots_in_all_buckets += static_cast<double>(bucket.size);
  const bool has_one_lane =
      settings.sources.size() > 1 && positions < kFewestBatchesForLanes * slots_in_all_buckets;
  const double own_part = has_one_lane || reads_anywhere_
                              ? 1
                              : node_slots_ * settings.node.count / static_cast<double>(largest.size);
  const double all = (rows * ((source.row_bytes * kWithHashes) + (8 * columns))) + edges;
  source.share_bytes =
      std::min(all, ((positions / block_rows * own_part) + 2) * source.block_bytes * kWithHashes);
  return source;
}

std::uint64_t Demand::share_bytes() const {
  double bytes = partner_bytes_;
  for (const Source& source : sources_) bytes += source.share_bytes;
  return static_cast<std::uint64_t>(bytes);
}

std::uint64_t Demand::working_bytes() const {
  const double crop_bytes = std::ranges::max(sources_, {}, &Source::paged_crop_bytes).paged_crop_bytes;
  return std::min(share_bytes(), static_cast<std::uint64_t>(
                                     node_slots_ * static_cast<double>(steps_in_making_) * crop_bytes));
}

CacheSizes Demand::sizes() const {
  return {NodeCache::limit_for(working_bytes()), NodeCache::limit_for(share_bytes())};
}

double Demand::used_part() const {
  double least = 1;
  for (const Source& source : sources_)
    least =
        std::min(least, crops_per_row_ * (source.crop_bytes + kPieceBytes) / std::max(1.0, source.row_bytes));
  return least;
}

bool Demand::has_tiny_crops() const { return crops_vary_ && used_part() < 0.125; }

double Demand::window_bytes() const {
  return 2 * static_cast<double>(sources_[0].blocking.window_blocks + 2) * sources_[0].block_bytes;
}

std::int64_t Demand::steps_for(double bytes, double slots, bool in_blocks) const {
  // In a cache each fetch that is held costs a kernel lock, and the kernel searches those one by one.
  constexpr double kMostFetches = 1024;
  double steps = 4096;
  for (const Source& source : sources_) {
    const double fetch_bytes = in_blocks ? source.block_bytes : source.paged_crop_bytes;
    const double crops_per_fetch =
        in_blocks ? static_cast<double>(source.blocking.block_rows) * crops_per_row_ : 1;
    steps = std::min(steps, std::min(kMostFetches, bytes / fetch_bytes) * crops_per_fetch / slots);
  }
  return steps_in_making_ + static_cast<std::int64_t>(steps);
}

FetchPlan Demand::plan_for_cache(std::uint64_t capacity_bytes) const {
  const auto capacity = static_cast<double>(capacity_bytes);
  const double windows = node_slots_ * window_bytes();
  FetchPlan plan{.keeps_share = share_bytes() <= capacity_bytes, .least_steps_ahead = steps_in_making_ - 1};
  // In a mixture a window may last very long, so its blocks cannot be held against eviction.
  plan.fetches_blocks = has_blocks_ && uses_whole_rows() &&
                        (plan.keeps_share || (sources_.size() == 1 && 2 * windows <= capacity));
  plan.completes_rows = plan.keeps_share && crops_vary_ && !plan.fetches_blocks;
  plan.has_tiny_crops = has_tiny_crops();
  plan.memory_bytes = kBytesAhead;

  constexpr double kMostBytes = 1U << 30U;
  const double in_use = plan.fetches_blocks ? windows : static_cast<double>(working_bytes());
  const double spare = std::clamp(plan.keeps_share ? kMostBytes : (capacity - in_use) / 4, 0.0, kMostBytes);
  plan.steps_ahead = steps_for(spare, node_slots_, plan.fetches_blocks);
  return plan;
}

FetchPlan Demand::plan_for_memory() const {
  constexpr double kMostInWindows = 1U << 30U;
  const double windows = rank_slots_ * window_bytes();
  const Source& first = sources_[0];
  // Otherwise a block would save no read. Rows that share files may overlap, and then a block is of any size.
  const bool joins = !first.shares_files &&
                     (crops_per_row_ > 1 || (first.blocking.block_rows > 1 && !first.has_loose_files));
  const bool in_blocks =
      has_blocks_ && joins && uses_whole_rows() && sources_.size() == 1 && windows <= kMostInWindows;
  return {.fetches_blocks = in_blocks,
          .has_tiny_crops = has_tiny_crops(),
          .least_steps_ahead = steps_in_making_ - 1,
          .steps_ahead = steps_for(kBytesAhead, rank_slots_, in_blocks),
          .memory_bytes = kBytesAhead + static_cast<std::uint64_t>(in_blocks ? windows / 2 : 0)};
}

}  // namespace shardwave
