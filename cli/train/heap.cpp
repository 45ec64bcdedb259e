#include "shardwave/cli/train/heap.h"

#include <malloc.h>

#include <cstdlib>
#include <limits>

#include "shardwave/dataio/core/threads.h"

namespace shardwave::cli {
namespace {

constexpr int kMebibyte = 1024 * 1024;

/// An allocation of so many bytes is mapped on its own, and unmapped when freed.
void set_heap_limit([[maybe_unused]] int bytes) {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, bytes);
  ::mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  // Each arena now stays at its peak. With glibc's eight for each CPU, the many threads that wait for
  // storage would set new peaks for hours, and could not use what the others have freed.
  ::mallopt(M_ARENA_MAX, available_cpus());
#endif
}

}  // namespace

void keep_freed_memory() { set_heap_limit(32 * kMebibyte); }  // The most that glibc allows.

void give_back_freed_memory() {
  set_heap_limit(kMebibyte);
  // LibTorch then asks for huge pages, which halves the time of a step.
  ::setenv("THP_MEM_ALLOC_ENABLE", "1", /*replace=*/0);
}

void trim_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace shardwave::cli
