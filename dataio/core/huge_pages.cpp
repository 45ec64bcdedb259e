#include "shardwave/dataio/core/huge_pages.h"

#include <sys/mman.h>

#include <new>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

std::shared_ptr<std::byte> allocate_in_huge_pages(std::size_t size) {
  constexpr std::size_t kPageBytes = 2U << 20U;
  if (size < kPageBytes) return allocate_bytes(size);
  constexpr std::align_val_t kAlignment{kPageBytes};
  void* const memory = ::operator new(size, kAlignment);
  ::madvise(memory, size / kPageBytes * kPageBytes, MADV_HUGEPAGE);  // A refusal costs only speed.
  return {static_cast<std::byte*>(memory), [](std::byte* held) { ::operator delete(held, kAlignment); }};
}

}  // namespace shardwave
