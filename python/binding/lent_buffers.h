#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace shardwave::python {

namespace nb = nanobind;

/// Memory that Python objects own, lent to a loader's threads to make batches in. A buffer serves once and
/// then goes back to its allocator, which alone knows when a copy to the device has finished with it.
/// Only take() may be called without the GIL. What a hung thread still holds in the end is never freed.
class LentBuffers : public std::enable_shared_from_this<LentBuffers> {
 public:
  /// Null if none of that size is in stock.
  std::shared_ptr<std::byte> take(std::size_t bytes);

  /// Lets go of the buffers that have served, and gives the size of one new buffer for each call of take().
  std::vector<std::size_t> take_orders();
  void offer(nb::handle owner, std::uintptr_t address, std::size_t bytes);
  /// Invalid for other memory.
  nb::object owner_of(const std::byte* memory);
  /// Lets go of all that no thread holds.
  void clear();

 private:
  std::mutex mutex_;
  std::multimap<std::size_t, std::byte*> stock_;
  std::vector<std::size_t> orders_;
  std::vector<const std::byte*> served_;
  /// Each with a reference. Guarded by the GIL.
  std::map<const std::byte*, nb::handle> owners_;
};

}  // namespace shardwave::python
