#include "shardwave/loaders/fetch/buffer_pool.h"

#include <mutex>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/huge_pages.h"

namespace shardwave {

struct BufferPool::State {
  std::size_t buffer_bytes = 0;
  std::mutex mutex;
  /// Never grows past its first capacity, so that giving back cannot throw.
  std::vector<std::shared_ptr<std::byte>> idle;
};

BufferPool::BufferPool(std::size_t buffer_bytes, std::size_t most_idle) : state_(std::make_shared<State>()) {
  state_->buffer_bytes = buffer_bytes;
  state_->idle.reserve(most_idle);
}

std::shared_ptr<std::byte> BufferPool::take() const {
  std::shared_ptr<std::byte> buffer;
  if (const std::scoped_lock lock(state_->mutex); !state_->idle.empty()) {
    buffer = std::move(state_->idle.back());
    state_->idle.pop_back();
  }
  if (!buffer) buffer = allocate_in_huge_pages(state_->buffer_bytes);
  return {buffer.get(), [buffer, pool = std::weak_ptr(state_)](std::byte*) mutable {
            const std::shared_ptr<State> state = pool.lock();
            if (!state) return;
            const std::scoped_lock lock(state->mutex);
            if (state->idle.size() < state->idle.capacity()) state->idle.push_back(std::move(buffer));
          }};
}

}  // namespace shardwave
