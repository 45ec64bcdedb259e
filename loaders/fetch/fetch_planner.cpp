#include "shardwave/loaders/fetch/fetch_planner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardwave {
namespace {

/// When a later turn of the slot that made `draw` at `step` comes: exactly for one source, else roughly.
std::int64_t step_of(std::uint64_t turn, const Schedule::Draw& draw, std::int64_t step) {
  return step + std::llround(std::min(static_cast<double>(turn - draw.turn) * draw.steps_per_turn, 1e17));
}

}  // namespace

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
  if (plan_.completes_rows) {
    task.announce_row = [&steps = steps_, step, slot](const Storage& storage) {
      if (const std::optional<Pick> pick = steps.sampler.pick(step, slot))
        steps.will_read_row(pick->source, pick->row, storage);
    };
  }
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
