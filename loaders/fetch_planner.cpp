#include "shardwave/loaders/fetch_planner.h"

#include <utility>

namespace shardwave {

std::vector<FetchTask> FetchPlanner::operator()(std::int64_t step) {
  const Order& order = crops_->order();
  const auto at = static_cast<std::uint64_t>(step);
  const auto first_slot = static_cast<std::uint64_t>(crops_->slots().first);
  const std::uint64_t end_slot = first_slot + static_cast<std::uint64_t>(crops_->slots().count);
  // The first batch waits only for its own crops.
  const bool is_first = !std::exchange(has_begun_, true);
  std::vector<FetchTask> tasks;
  for (std::uint64_t slot = first_slot; slot < end_slot && (is_first || !plan_.fetches_blocks); ++slot) {
    tasks.push_back(for_crop(step, slot));
  }
  if (!plan_.fetches_blocks) return tasks;

  held_.erase(held_.begin(), held_.lower_bound({at, 0}));
  const bool ends_epoch = (at + 1) % order.steps_per_epoch() == 0;
  for (std::uint64_t slot = first_slot; slot < end_slot; ++slot) {
    const Order::Stay stay = order.stay_of(at, slot);
    if (held_.emplace(stay.last_step, stay.first_row).second)
      tasks.push_back(for_rows(stay, is_first ? step + 1 : step));
    if (!ends_epoch || !plan_.keeps_share) continue;
    for (const std::uint64_t row : order.spare_rows(at / order.steps_per_epoch(), slot)) {
      tasks.push_back(for_rows({row, 1, at, stay.next_step}, step));
    }
  }
  return tasks;
}

FetchTask FetchPlanner::for_crop(std::int64_t step, std::uint64_t slot) const {
  const Order::Stay stay = crops_->order().stay_of(static_cast<std::uint64_t>(step), slot);
  // Until its window ends, another crop of the row or of its block may want the same page.
  const bool may_return = std::cmp_greater(stay.last_step, step);
  return {.announce = [crops = crops_, step,
                       slot](const Storage& storage) { crops->will_fill(step, slot, storage); },
          .due_step = step,
          .last_step = step,
          .next_step = static_cast<std::int64_t>(may_return ? stay.last_step : stay.next_step)};
}

FetchTask FetchPlanner::for_rows(const Order::Stay& stay, std::int64_t due_step) const {
  const auto announce = [crops = crops_, stay](const Storage& storage) {
    for (std::uint64_t row = stay.first_row; row < stay.first_row + stay.rows; ++row)
      crops->will_read_row(row, storage);
  };
  return {.announce = announce,
          .due_step = due_step,
          .last_step = static_cast<std::int64_t>(stay.last_step),
          .next_step = static_cast<std::int64_t>(stay.next_step)};
}

}  // namespace shardwave
