#include "lent_buffers.h"

#include <bit>
#include <utility>

namespace shardwave::python {

std::shared_ptr<std::byte> LentBuffers::take(std::size_t bytes) {
  // Batches of varying length then share a few sizes, to which PyTorch rounds pinned memory anyway.
  const std::size_t size = std::bit_ceil(bytes);
  std::unique_lock lock(mutex_);
  orders_.push_back(size);
  const auto found = stock_.extract(size);
  lock.unlock();
  if (found.empty()) return nullptr;
  return {found.mapped(), [self = shared_from_this()](const std::byte* memory) {
            const std::scoped_lock held(self->mutex_);
            self->served_.push_back(memory);
          }};
}

std::vector<std::size_t> LentBuffers::take_orders() {
  std::unique_lock lock(mutex_);
  const std::vector<const std::byte*> served = std::exchange(served_, {});
  std::vector<std::size_t> orders = std::exchange(orders_, {});
  lock.unlock();
  for (const std::byte* memory : served) {
    const nb::handle owner = owners_.extract(memory).mapped();
    owner.dec_ref();
  }
  return orders;
}

void LentBuffers::offer(nb::handle owner, std::uintptr_t address, std::size_t bytes) {
  auto* memory = std::bit_cast<std::byte*>(address);
  owners_.emplace(memory, owner.inc_ref());
  const std::scoped_lock lock(mutex_);
  stock_.emplace(bytes, memory);
}

nb::object LentBuffers::owner_of(const std::byte* memory) {
  const auto found = owners_.find(memory);
  return found == owners_.end() ? nb::object() : nb::borrow(found->second);
}

void LentBuffers::clear() {
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [size, memory] : std::exchange(stock_, {})) served_.push_back(memory);
  }
  take_orders();
}

}  // namespace shardwave::python
