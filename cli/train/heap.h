#pragma once

// How this process treats the memory of tensors on the CPU. The first two must precede the first tensor.
namespace shardwave::cli {

/// Each step frees and allocates the same tensors. By default glibc returns them to the kernel, and they come
/// back a page fault at a time.
void keep_freed_memory();

/// For sharded training, whose gathered blocks come and go among activations that stay. In glibc's heap that
/// would leave holes as large as all that sharding saves.
void give_back_freed_memory();

/// Returns what is free at this moment, so that a burst of reading does not stay resident for the whole run.
/// The next step pays for it with page faults, which is little beside a checkpoint.
void trim_heap();

}  // namespace shardwave::cli
