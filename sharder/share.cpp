#include "shardwave/sharder/share.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

void Share::check(const char* workers) const {
  if (index >= 0 && index < count) return;
  throw UsageError({}, fmt::format("there is no number {} among {} {}", index, count, workers),
                   "they count from 0");
}

std::optional<int> number_from_environment(const char* name, int least) {
  const char* set = std::getenv(name);
  const std::string_view text = set == nullptr ? "" : set;
  if (text.empty()) return std::nullopt;
  int value = 0;
  const auto [end, code] = std::from_chars(text.begin(), text.end(), value);
  if (code != std::errc() || end != text.end() || value < least) {
    throw UsageError({}, fmt::format("the environment variable {} is '{}'", name, text),
                     fmt::format("set it to a whole number from {}, or unset it", least));
  }
  return value;
}

Share task_from_environment() {
  const std::optional<int> id = number_from_environment("SLURM_ARRAY_TASK_ID", 0);
  const std::optional<int> count = number_from_environment("SLURM_ARRAY_TASK_COUNT", 1);
  if (!id || !count) return {};
  const int first = number_from_environment("SLURM_ARRAY_TASK_MIN", 0).value_or(0);
  const int step = number_from_environment("SLURM_ARRAY_TASK_STEP", 1).value_or(1);
  const std::optional<int> last = number_from_environment("SLURM_ARRAY_TASK_MAX", 0);
  if (last && (*last - first) / step != *count - 1) {
    throw UsageError({}, "the tasks of this SLURM array are not evenly spaced",
                     "number them with --task K/N");
  }
  return {(*id - first) / step, *count};
}

Share node_from_environment() {
  if (const std::optional<int> node = number_from_environment("GROUP_RANK", 0)) {
    if (const std::optional<int> nodes = number_from_environment("GROUP_WORLD_SIZE", 1))
      return {*node, *nodes};
    const int ranks_here = number_from_environment("LOCAL_WORLD_SIZE", 1).value_or(1);
    return {*node, number_from_environment("WORLD_SIZE", 1).value_or(1) / ranks_here};
  }
  if (const std::optional<int> node = number_from_environment("SLURM_NODEID", 0)) {
    for (const char* name : {"SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"}) {
      if (const std::optional<int> nodes = number_from_environment(name, 1)) return {*node, *nodes};
    }
  }
  return {};
}

}  // namespace shardwave
