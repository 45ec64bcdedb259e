#pragma once

#include <cstddef>
#include <memory>

namespace shardwave {

/// Buffers of one size that are used again once their last holder lets go, which saves the page faults of
/// fresh memory. Thread-safe; a buffer may outlive the pool.
class BufferPool {
 public:
  BufferPool(std::size_t buffer_bytes, std::size_t most_idle);
  /// The bytes are uninitialised.
  std::shared_ptr<std::byte> take() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The same for buffers of any size, with a bound on the bytes that lie idle.
class MixedBufferPool {
 public:
  explicit MixedBufferPool(std::size_t most_idle_bytes);

  std::shared_ptr<std::byte> take(std::size_t bytes) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace shardwave
