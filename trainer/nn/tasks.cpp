#include "shardwave/trainer/nn/tasks.h"

#include <ATen/TensorIterator.h>

#include <algorithm>
#include <atomic>

#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& run) {
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    for (std::int64_t task = next++; task < count; task = next++) run(task);
  };
  const std::int64_t threads = std::min<std::int64_t>(count, at::get_num_threads());
  if (threads <= 1) {
    work();
    return;
  }
  // An iterator's loop is inside LibTorch, and gives each thread one of these elements.
  const at::Tensor seats = at::empty({threads}, at::kByte);
  at::TensorIterator::borrowing_nullary_op(seats).for_each(
      [&](char** /*data*/, const std::int64_t* /*strides*/, std::int64_t /*inner*/, std::int64_t /*outer*/) {
        work();
      },
      /*grain_size=*/1);
}

}  // namespace shardwave
