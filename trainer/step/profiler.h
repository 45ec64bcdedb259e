#pragma once

#include <filesystem>
#include <functional>

namespace shardwave {

/// Runs `work` under LibTorch's profiler, and saves a Chrome trace as `trace`.
void record_trace(const std::filesystem::path& trace, bool with_memory, const std::function<void()>& work);

/// Runs `work` as a range of that name in any trace that is being recorded.
void in_named_range(const char* name, const std::function<void()>& work);

}  // namespace shardwave
