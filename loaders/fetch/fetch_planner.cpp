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
  const Sampler::Step step = sampler_->step(number);
  const auto first_slot = static_cast<std::uint64_t>(step.slots.first);
  const std::uint64_t end_slot = first_slot + static_cast<std::uint64_t>(step.slots.count);
  // The first batch waits only for its own crops.
  const bool is_first = !std::exchange(has_begun_, true);
  std::vector<FetchTask> tasks;
  for (std::uint64_t slot = first_slot; slot < end_slot && (is_first || !plan_.fetches_blocks); ++slot)
    tasks.push_back(for_crop(step, slot));
  for (std::uint64_t slot = first_slot; slot < end_slot && plan_.fetches_blocks; ++slot)
    add_blocks(tasks, step, slot, is_first ? number + 1 : number);
  return tasks;
}

FetchTask FetchPlanner::for_crop(const Sampler::Step& step, std::uint64_t slot) const {
  FetchTask task{.announce = [builder = builder_, step,
                              slot](const Storage& storage) { builder->will_fill(step, slot, storage); },
                 .due_step = step.number,
                 .last_step = step.number,
                 .next_step = step.number + sampler_->schedule().steps_per_epoch()};
  const std::optional<Schedule::Draw> draw = sampler_->schedule().draw(step.number, slot);
  if (!draw || draw->stream == nullptr || !draw->stream->follows_order()) return task;
  const Order::Stay stay = draw->stream->order().stay_of(draw->turn, draw->lane);
  // Until its window ends, another crop of the row or of its block may want the same page.
  task.next_step = step_of(stay.last_step > draw->turn ? stay.last_step : stay.next_step, *draw, step.number);
  return task;
}

void FetchPlanner::add_blocks(std::vector<FetchTask>& tasks, const Sampler::Step& step, std::uint64_t slot,
                              std::int64_t due_step) {
  const std::optional<Schedule::Draw> drawn = sampler_->schedule().draw(step.number, slot);
  if (!drawn) return;
  const Schedule::Draw& draw = *drawn;
  const Order& order = draw.stream->order();
  const Order::Stay stay = order.stay_of(draw.turn, draw.lane);
  const auto add = [&](std::uint64_t first, std::uint64_t count, std::int64_t due, std::uint64_t last_turn) {
    const auto announce = [builder = builder_, sampler = sampler_, draw, bucket = step.bucket, first,
                           count](const Storage& storage) {
      for (std::uint64_t position = first; position < first + count; ++position) {
        const auto [source, row] = sampler->row_at(draw, bucket, position);
        builder->will_read_row(source, row, storage);
      }
    };
    tasks.push_back(
        {.announce = announce,
         .due_step = due,
         .last_step = settings_->sources.size() == 1 ? step_of(last_turn, draw, step.number) : due,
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
