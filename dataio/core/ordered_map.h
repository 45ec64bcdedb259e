#pragma once

#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/tbb_use.h"

namespace shardwave {

/// A TBB pipeline of three stages: `next` yields items until it returns nothing, `work` maps them in
/// parallel, and `take` gets the results in order. Only a few items per thread exist at once. Of several
/// faults in `work` the first in order is thrown, whatever the number of threads.
template <class Next, class Work, class Take>
void ordered_map(Next next, const Work& work, Take take) {
  using Item = std::invoke_result_t<Next>::value_type;
  if (!may_use_tbb()) {
    while (std::optional<Item> item = next()) take(work(std::move(*item)));
    return;
  }
  struct Outcome {
    std::optional<std::invoke_result_t<Work, Item>> result;
    std::exception_ptr fault;
  };
  // Nothing is thrown through TBB, which would leak the items that wait for their turn.
  std::exception_ptr next_fault;
  std::exception_ptr fault;
  std::atomic<bool> has_failed = false;
  const auto yield = [&](tbb::flow_control& flow) {
    std::optional<Item> item;
    try {
      if (!has_failed) item = next();
    } catch (...) {
      next_fault = std::current_exception();
    }
    if (!item) flow.stop();
    return item;
  };
  const auto map = [&](std::optional<Item> item) -> Outcome {
    if (has_failed) return {};
    try {
      return {.result = work(std::move(item).value())};
    } catch (...) {
      return {.fault = std::current_exception()};
    }
  };
  const auto hand_over = [&](Outcome outcome) {
    if (has_failed) return;
    try {
      if (outcome.fault) std::rethrow_exception(outcome.fault);
      take(std::move(outcome.result).value());
    } catch (...) {
      fault = std::current_exception();
      has_failed = true;
    }
  };
  tbb::parallel_pipeline(
      3 * static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()),
      tbb::make_filter<void, std::optional<Item>>(tbb::filter_mode::serial_in_order, yield) &
          tbb::make_filter<std::optional<Item>, Outcome>(tbb::filter_mode::parallel, map) &
          tbb::make_filter<Outcome, void>(tbb::filter_mode::serial_in_order, hand_over));
  if (fault || next_fault) std::rethrow_exception(fault ? fault : next_fault);
}

/// ordered_map over the numbers in [0, count), `grain` of them to a task. `take` gets each with its result.
template <class Work, class Take>
void ordered_for(std::uint64_t count, std::uint64_t grain, const Work& work, Take take) {
  using Results = std::vector<std::invoke_result_t<Work, std::uint64_t>>;
  std::uint64_t started = 0;
  std::uint64_t taken = 0;
  ordered_map(
      [&] { return started < count ? std::optional(std::exchange(started, started + grain)) : std::nullopt; },
      [&](std::uint64_t first) {
        Results results;
        for (std::uint64_t i = first; i < std::min(count, first + grain); ++i) results.push_back(work(i));
        return results;
      },
      [&](Results&& results) {
        for (auto& result : results) take(taken++, std::move(result));
      });
}

}  // namespace shardwave
