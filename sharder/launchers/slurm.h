#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shardwave {

/// Whether this process belongs to one of the tasks that srun started together. A batch script and a shell
/// at which someone types do not, though they may have all the variables of a task.
bool is_task_of_srun();

/// How many tasks srun started on this node.
std::optional<int> srun_tasks_on_this_node();

/// "gpu08" of SLURM's "gpu[08-11,14],cpu3". Throws UsageError if it is no such list.
std::string first_node_of(std::string_view list);

}  // namespace shardwave
