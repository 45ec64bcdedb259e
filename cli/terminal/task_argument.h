#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/cli/terminal/arguments.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave::cli {

/// --task K/N. `fallback` tells the user what happens without it.
inline void declare_task(Arguments& arguments, std::optional<Share>& task, const std::string& fallback,
                         const char* verb = "Write") {
  arguments.add("--task", "K/N", fmt::format("{} only share K of N, from 0 (default: {})", verb, fallback),
                [&task](const std::string& text) {
                  const std::size_t slash = text.find('/');
                  if (slash == std::string::npos)
                    throw UsageError({}, fmt::format("--task cannot be '{}'", text), "write it like 0/8");
                  Arguments::parse("--task", text.substr(0, slash), task.emplace().index);
                  Arguments::parse("--task", text.substr(slash + 1), task->count);
                });
}

/// What a task says when it has finished and others have not.
inline std::string task_done_line(const Share& task, const std::string& out, std::uint64_t unfinished_parts) {
  return fmt::format("Task {} of {} is done. {} is whole once other tasks have written {} more", task.index,
                     task.count, out, counted(unfinished_parts, "part"));
}

}  // namespace shardwave::cli
