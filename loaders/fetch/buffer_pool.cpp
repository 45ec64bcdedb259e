#include "shardwave/loaders/fetch/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <map>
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

struct MixedBufferPool::State {
  using Buffers = std::multimap<std::size_t, std::shared_ptr<std::byte>>;

  std::mutex mutex;
  std::size_t room_bytes = 0;
  Buffers idle;
};

MixedBufferPool::MixedBufferPool(std::size_t most_idle_bytes) : state_(std::make_shared<State>()) {
  state_->room_bytes = most_idle_bytes;
}

std::shared_ptr<std::byte> MixedBufferPool::take(std::size_t bytes) const {
  // Four sizes for each doubling, so that most buffers fit again and none wastes over a quarter.
  const std::size_t grade = std::max<std::size_t>(1, std::bit_floor(bytes) / 4);
  const std::size_t size = (bytes + grade - 1) / grade * grade;
  // A node, so that giving it back cannot throw.
  const auto lent = std::make_shared<State::Buffers::node_type>();
  {
    const std::scoped_lock lock(state_->mutex);
    *lent = state_->idle.extract(size);
    if (!lent->empty()) state_->room_bytes += size;
  }
  if (lent->empty()) *lent = State::Buffers{{size, allocate_in_huge_pages(size)}}.extract(size);
  return {lent->mapped().get(), [lent, size, pool = std::weak_ptr(state_)](std::byte*) {
            const std::shared_ptr<State> state = pool.lock();
            if (!state) return;
            const std::scoped_lock lock(state->mutex);
            if (size > state->room_bytes) return;
            state->room_bytes -= size;
            state->idle.insert(std::move(*lent));
          }};
}

}  // namespace shardwave
