#include "shardwave/sharder/launchers/slurm.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/launchers/variables.h"

namespace shardwave {
namespace {

struct EqualNodes {
  int tasks = 1;
  int nodes = 1;
};

/// From a list such as "4(x2),3".
std::vector<EqualNodes> tasks_per_node(const char* variable) {
  std::vector<EqualNodes> layout;
  std::istringstream runs(text_from_environment(variable));
  for (std::string run; std::getline(runs, run, ',');) {
    int tasks = 1;
    int nodes = 1;
    std::istringstream numbers(run);
    if (!(numbers >> tasks) || !(numbers.ignore(2) >> nodes)) nodes = 1;
    layout.push_back({.tasks = std::max(1, tasks), .nodes = std::max(1, nodes)});
  }
  return layout;
}

/// Empty if the process cannot be seen.
std::vector<std::string> command_line_of(int process) {
  std::ifstream file(fmt::format("/proc/{}/cmdline", process));
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

int parent_of(int process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  int parent = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) std::istringstream(line.substr(5)) >> parent;
  }
  return parent;
}

/// The daemon that starts a task calls itself "slurmstepd: [JOB.STEP]", where a script's step is "batch".
/// Unset if it cannot be seen, as from some containers.
std::optional<bool> has_numbered_step(int task_process) {
  const std::vector<std::string> daemon = command_line_of(parent_of(task_process));
  if (daemon.empty() || !daemon[0].starts_with("slurmstepd: [")) return std::nullopt;
  return daemon[0].find(".batch") == std::string::npos && daemon[0].find(".interactive") == std::string::npos;
}

/// Under `srun --pty bash` only task 0 gets what is typed.
bool is_shell_at_terminal(int task_process) {
  if (text_from_environment("SLURM_PTY_PORT").empty()) return false;
  const std::vector<std::string> words = command_line_of(task_process);
  return !words.empty() && words[0].ends_with("sh") &&
         std::all_of(words.begin() + 1, words.end(),
                     [](const std::string& word) { return word.starts_with('-'); });
}

bool has_variables_of_step() {
  // Batch scripts and salloc's shell have step numbers just below 2^32.
  const std::optional<double> step = parse_number(text_from_environment("SLURM_STEP_ID"));
  if (step) return *step >= 0 && *step < INT_MAX;
  return number_from_environment("SLURM_STEP_NUM_TASKS", 1) ||
         number_from_environment("SLURM_STEP_NUM_NODES", 1);
}

/// sbatch hands on the variables of the step that it was called from, and sets only those of the job anew.
bool step_fits_job() {
  const int tasks = number_from_environment("SLURM_STEP_NUM_TASKS", 1).value_or(1);
  if (number_from_environment("SLURM_NTASKS", 1).value_or(tasks) < tasks) return false;
  const int node_count = number_from_environment("SLURM_STEP_NUM_NODES", 1).value_or(1);
  if (number_from_environment("SLURM_NNODES", 1).value_or(node_count) < node_count) return false;
  std::int64_t room = 0;
  for (const EqualNodes& run : tasks_per_node("SLURM_TASKS_PER_NODE"))
    room += std::int64_t{run.tasks} * run.nodes;
  if (room > 0 && room < tasks) return false;
  const std::string tasks_here = text_from_environment("SLURM_GTIDS");
  if (tasks_here == "0" && srun_tasks_on_this_node().value_or(1) > 1) return false;
  const std::string nodes = text_from_environment("SLURM_STEP_NODELIST");
  const std::string node = text_from_environment("SLURMD_NODENAME");
  return nodes.empty() || node.empty() || first_node_of(nodes) == node;
}

}  // namespace

bool is_task_of_srun() {
  // A batch script is always task 0 on node 0.
  if (number_from_environment("SLURM_PROCID", 0) > 0 || number_from_environment("SLURM_NODEID", 0) > 0)
    return true;
  if (!has_variables_of_step()) return false;
  const int task_process = number_from_environment("SLURM_TASK_PID", 0).value_or(0);
  if (is_shell_at_terminal(task_process)) return false;
  const std::optional<bool> is_numbered = has_numbered_step(task_process);
  return is_numbered ? *is_numbered : step_fits_job();
}

std::optional<int> srun_tasks_on_this_node() {
  int nodes_before = number_from_environment("SLURM_NODEID", 0).value_or(0);
  for (const EqualNodes& run : tasks_per_node("SLURM_STEP_TASKS_PER_NODE")) {
    if (nodes_before < run.nodes) return run.tasks;
    nodes_before -= run.nodes;
  }
  return std::nullopt;
}

std::string first_node_of(std::string_view list) {
  const auto refuse = [list] {
    return UsageError({}, fmt::format("SLURM_STEP_NODELIST cannot be '{}'", excerpt(list)),
                      "set MASTER_ADDR to the node of the first task");
  };
  std::string name;
  // A name may have several ranges, as in rack[1-2]node[01-16].
  for (std::size_t at = 0; at < list.size() && list[at] != ','; ++at) {
    if (list[at] == ']') throw refuse();
    if (list[at] != '[') {
      name += list[at];
      continue;
    }
    const std::size_t first = at + 1;
    const std::size_t end = list.find_first_of("-,]", first);
    at = list.find(']', first);
    if (at == std::string_view::npos || end == first) throw refuse();
    name += list.substr(first, end - first);
  }
  if (name.empty()) throw refuse();
  return name;
}

}  // namespace shardwave
