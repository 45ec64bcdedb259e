#include "shardwave/loaders/fetch/fetch_planner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/sharder/cache/layout.h"
#include "shardwave/sharder/cache/node_cache.h"

namespace shardwave {
namespace {

double node_slots_of(const LoaderSettings& settings, const Bucket& bucket) {
  const Ranks& ranks = settings.ranks;
  return static_cast<double>(
      std::min(bucket.size / settings.node.count,
               (bucket.size + ranks.world_size - 1) / ranks.world_size * ranks.local_world_size));
}

/// Going by a sample of keys, which may miss rare ones.
std::size_t most_partners(const TransformChain& transforms) {
  std::size_t most = 0;
  for (std::uint64_t i = 0; i < 256; ++i) most = std::max(most, transforms.plan(RandomKey(i)).size());
  return most;
}

/// Of a row's stored bytes, on average.
double share_in_crop(const UsedColumn& used, const ColumnForm& column, std::int64_t frames, double rows) {
  if (!column.rate) return 1;
  if (used.audio)
    return std::min(1.0,
                    static_cast<double>(frames) / column.rate->hz() * rows / used.audio->summary().seconds);
  if (used.stored->files() != nullptr) return 1;
  const auto bytes = static_cast<double>(
      array_bytes(used.arrays->summary().dtype.value_or(column.dtype), column.batch_shape(1, frames)));
  return std::min(1.0, bytes * rows / std::max(1.0, static_cast<double>(used.stored->stored_bytes())));
}

/// When a later turn of the slot that made `draw` at `step` comes: exactly for one source, else roughly.
std::int64_t step_of(std::uint64_t turn, const Schedule::Draw& draw, std::int64_t step) {
  return step + std::llround(std::min(static_cast<double>(turn - draw.turn) * draw.steps_per_turn, 1e17));
}

}  // namespace

CacheDemand::CacheDemand(const LoaderSettings& settings, const BatchForm& form, const Sampler& sampler)
    : node_slots_(node_slots_of(settings, sampler.choices().largest_bucket())),
      crops_per_row_(settings.options.crops_per_row),
      steps_in_making_(settings.options.prefetch_batches + 1),
      partners_(most_partners(settings.transforms)),
      reads_anywhere_(partners_ > 0 || settings.options.shuffle == Shuffle::kUniform),
      has_blocks_(!reads_anywhere_ && settings.options.shuffle == Shuffle::kLanes &&
                  !settings.options.replacement && !settings.options.by_duration &&
                  !settings.options.evaluate && !settings.has_buckets()) {
  for (std::size_t i = 0; i < settings.sources.size(); ++i)
    sources_.push_back(demand_of(i, settings, form, sampler));
}

CacheDemand::Source CacheDemand::demand_of(std::size_t index, const LoaderSettings& settings,
                                           const BatchForm& form, const Sampler& sampler) const {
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
    source.crop_bytes += static_cast<double>(used.stored->stored_bytes()) / rows *
                         share_in_crop(used, column, form.frames_for(column, largest), rows);
  }
  source.paged_crop_bytes = (source.crop_bytes + edges) * static_cast<double>(1 + partners_);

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

std::uint64_t CacheDemand::share_bytes() const {
  double bytes = 0;
  for (const Source& source : sources_) bytes += source.share_bytes;
  return static_cast<std::uint64_t>(bytes);
}

std::uint64_t CacheDemand::working_bytes() const {
  const double crop_bytes = std::ranges::max(sources_, {}, &Source::paged_crop_bytes).paged_crop_bytes;
  return std::min(share_bytes(), static_cast<std::uint64_t>(
                                     node_slots_ * static_cast<double>(steps_in_making_) * crop_bytes));
}

CacheSizes CacheDemand::sizes() const {
  return {NodeCache::limit_for(working_bytes()), NodeCache::limit_for(share_bytes())};
}

CachePlan CacheDemand::plan_for(std::uint64_t capacity_bytes) const {
  const auto capacity = static_cast<double>(capacity_bytes);
  const Source& first = sources_[0];
  // A lane's window, and the next, into which fetching has run ahead.
  const double windows =
      node_slots_ * 2 * static_cast<double>(first.blocking.window_blocks + 2) * first.block_bytes;
  const bool uses_most_bytes = 2 * crops_per_row_ * first.crop_bytes >= first.row_bytes;
  CachePlan plan{.keeps_share = share_bytes() <= capacity_bytes};
  // In a mixture a window may last very long, so its blocks cannot be held against eviction.
  plan.fetches_blocks = has_blocks_ && (plan.keeps_share ||
                                        (sources_.size() == 1 && uses_most_bytes && 2 * windows <= capacity));

  // Each fetch that is held costs a kernel lock, and the kernel searches those one by one.
  constexpr double kMostFetches = 1024;
  constexpr double kMostBytes = 1U << 30U;
  const double in_use = plan.fetches_blocks ? windows : static_cast<double>(working_bytes());
  const double spare = std::clamp(plan.keeps_share ? kMostBytes : (capacity - in_use) / 4, 0.0, kMostBytes);
  double steps = 4096;
  for (const Source& source : sources_) {
    const double fetch_bytes = plan.fetches_blocks ? source.block_bytes : source.paged_crop_bytes;
    const double crops_per_fetch =
        plan.fetches_blocks ? static_cast<double>(source.blocking.block_rows) * crops_per_row_ : 1;
    steps = std::min(steps, std::min(kMostFetches, spare / fetch_bytes) * crops_per_fetch / node_slots_);
  }
  plan.steps_ahead = steps_in_making_ + static_cast<std::int64_t>(steps);
  return plan;
}

std::vector<FetchTask> FetchPlanner::operator()(std::int64_t number) {
  const Sampler::Step step = steps_.sampler.step(number);
  const std::int64_t end_slot = step.slots.first + step.slots.count;
  // The first batch waits only for its own crops.
  const bool is_first = !std::exchange(has_begun_, true);
  std::vector<FetchTask> tasks;
  for (std::int64_t slot = step.slots.first; slot < end_slot; ++slot) {
    if (is_first || !plan_.fetches_blocks || !steps_.sampler.partners(step, slot).empty())
      tasks.push_back(for_crop(step, slot));
  }
  for (std::int64_t slot = step.slots.first; slot < end_slot && plan_.fetches_blocks; ++slot)
    add_blocks(tasks, step, slot, is_first ? number + 1 : number);
  return tasks;
}

FetchTask FetchPlanner::for_crop(const Sampler::Step& step, std::uint64_t slot) const {
  FetchTask task{.announce = [&steps = steps_, step,
                              slot](const Storage& storage) { steps.will_fill(step, slot, storage); },
                 .due_step = step.number,
                 .last_step = step.number,
                 .next_step = step.number + steps_.sampler.schedule().steps_per_epoch()};
  const std::optional<Schedule::Draw> draw = steps_.sampler.schedule().draw(step.number, slot);
  if (!draw || draw->stream == nullptr || !draw->stream->follows_order()) return task;
  const Order::Stay stay = draw->stream->order().stay_of(draw->turn, draw->lane);
  // Until its window ends, another crop of the row or of its block may want the same page.
  task.next_step = step_of(stay.last_step > draw->turn ? stay.last_step : stay.next_step, *draw, step.number);
  return task;
}

void FetchPlanner::add_blocks(std::vector<FetchTask>& tasks, const Sampler::Step& step, std::uint64_t slot,
                              std::int64_t due_step) {
  const std::optional<Schedule::Draw> drawn = steps_.sampler.schedule().draw(step.number, slot);
  if (!drawn) return;
  const Schedule::Draw& draw = *drawn;
  const Order& order = draw.stream->order();
  const Order::Stay stay = order.stay_of(draw.turn, draw.lane);
  const auto add = [&](std::uint64_t first, std::uint64_t count, std::int64_t due, std::uint64_t last_turn) {
    const auto announce = [&steps = steps_, draw, bucket = step.bucket_index, first,
                           count](const Storage& storage) {
      for (std::uint64_t position = first; position < first + count; ++position) {
        const auto [source, row] = steps.sampler.row_at(draw, bucket, position);
        steps.will_read_row(source, row, storage);
      }
    };
    tasks.push_back(
        {.announce = announce,
         .due_step = due,
         .last_step = steps_.settings.sources.size() == 1 ? step_of(last_turn, draw, step.number) : due,
         .next_step = step_of(stay.next_step, draw, step.number)});
  };
  auto& fetched = fetched_[{draw.stream, draw.lane}];
  fetched.erase(fetched.begin(), fetched.lower_bound({draw.turn, 0}));
  if (fetched.emplace(stay.last_step, stay.first_row).second)
    add(stay.first_row, stay.rows, due_step, stay.last_step);
  if (!plan_.keeps_share || (draw.turn + 1) % order.steps_per_epoch() != 0) return;
  for (const std::uint64_t position : order.spare_rows(draw.turn / order.steps_per_epoch(), draw.lane))
    add(position, 1, step.number, draw.turn);
}

}  // namespace shardwave
