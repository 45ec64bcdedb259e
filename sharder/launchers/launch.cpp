#include "shardwave/sharder/launchers/launch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/launchers/slurm.h"
#include "shardwave/sharder/launchers/variables.h"

namespace shardwave {
namespace {

struct RankNames {
  const char* rank;
  const char* world_size;
  const char* local_rank;
  const char* local_world_size;
};

constexpr RankNames kTorchrunNames{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"};
constexpr RankNames kSrunNames{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "LOCAL_WORLD_SIZE"};
constexpr std::array<RankNames, 5> kMpiNames{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE"},
    // The Hydra of MPICH and Intel MPI, and then any other that speaks PMI.
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"},
}};

/// Null outside mpirun and its like.
const RankNames* names_of_mpi() {
  const auto is_set = [](const char* name) { return !text_from_environment(name).empty(); };
  const RankNames* found = nullptr;
  for (const RankNames& names : kMpiNames) {
    if (!is_set(names.rank) || !is_set(names.world_size)) continue;
    if (is_set(names.local_rank)) return &names;
    if (found == nullptr) found = &names;
  }
  // srun --mpi=pmi2 only repeats its own numbers, and a job that is submitted from there inherits them.
  return is_set("PMI_JOBID") && is_set("SLURM_STEP_NUM_TASKS") ? nullptr : found;
}

Launch launch_by(Launcher launcher, const RankNames& names) {
  const Launch launch{.launcher = launcher,
                      .rank = number_from_environment(names.rank, 0),
                      .world_size = number_from_environment(names.world_size, 1).value_or(1),
                      .local_rank = number_from_environment(names.local_rank, 0),
                      .local_world_size = number_from_environment(names.local_world_size, 1).value_or(1)};
  if (launch.rank < launch.world_size) return launch;
  throw UsageError({},
                   fmt::format("{} is {}, but {} is {}", names.world_size, launch.world_size, names.rank,
                               launch.rank.value()),
                   fmt::format("set {} from 0 to below {}, or unset both", names.rank, names.world_size));
}

std::optional<Launch> launch_by_mpi_or_srun() {
  // The step that mpirun makes under SLURM is that of its daemons.
  if (const RankNames* mpi = names_of_mpi()) return launch_by(Launcher::kMpi, *mpi);
  if (!number_from_environment(kSrunNames.world_size, 1) || !number_from_environment(kSrunNames.rank, 0) ||
      !is_task_of_srun())
    return std::nullopt;
  Launch launch = launch_by(Launcher::kSrun, kSrunNames);
  launch.local_world_size = ranks_on_this_node(launch.world_size);
  return launch;
}

/// Lightning's launcher gives a node and a rank on it, and no RANK.
std::optional<int> rank_from_its_node(const Launch& launch) {
  const std::optional<int> node = number_from_environment("NODE_RANK", 0);
  if (!node || !launch.local_rank) return std::nullopt;
  const std::optional<int> ranks_here = number_from_environment("LOCAL_WORLD_SIZE", 1);
  if (*node > 0 && !ranks_here) return std::nullopt;
  const std::int64_t rank = (std::int64_t{*node} * ranks_here.value_or(0)) + *launch.local_rank;
  return rank < launch.world_size ? std::optional(static_cast<int>(rank)) : std::nullopt;
}

Share node_under_mpi(const RankNames& mpi) {
  const Launch launch = launch_by(Launcher::kMpi, mpi);
  const std::optional<int> ranks_here = number_from_environment(mpi.local_world_size, 1);
  if (!ranks_here || !launch.local_rank) return {};
  const int rank = launch.required_rank();
  if (launch.world_size % *ranks_here != 0 || rank % *ranks_here != *launch.local_rank) {
    throw UsageError({},
                     "mpirun does not tell which node this is, as its ranks are not numbered node by node",
                     fmt::format("start one process on each node, or pass {} and {}", option("nodes"),
                                 option("node_rank")));
  }
  return {rank / *ranks_here, launch.world_size / *ranks_here};
}

}  // namespace

int Launch::required_rank() const {
  if (rank) return *rank;
  throw UsageError({}, fmt::format("WORLD_SIZE is {}, but RANK is not set", world_size),
                   "set RANK from 0 to below WORLD_SIZE, or unset both");
}

Launch launch_from_environment() {
  const std::optional<int> world_size = number_from_environment("WORLD_SIZE", 1);
  if (!world_size || (*world_size > 1 && !number_from_environment("RANK", 0))) {
    const std::optional<Launch> outer = launch_by_mpi_or_srun();
    if (outer && world_size.value_or(outer->world_size) == outer->world_size) return *outer;
  }
  Launch launch = launch_by(Launcher::kTorchrun, kTorchrunNames);
  if (launch.world_size == 1) return {};
  if (!launch.rank) launch.rank = rank_from_its_node(launch);
  return launch;
}

int ranks_on_this_node(int world_size) {
  if (const std::optional<int> ranks = number_from_environment("LOCAL_WORLD_SIZE", 1)) return *ranks;
  if (const RankNames* mpi = names_of_mpi()) {
    if (const std::optional<int> ranks = number_from_environment(mpi->local_world_size, 1)) return *ranks;
  }
  if (const std::optional<int> tasks = is_task_of_srun() ? srun_tasks_on_this_node() : std::nullopt)
    return *tasks;
  const std::string master = text_from_environment("MASTER_ADDR");
  return master == "localhost" || master == "::1" || master.starts_with("127.") ? world_size : 1;
}

Share node_from_environment() {
  if (const std::optional<int> node = number_from_environment("GROUP_RANK", 0)) {
    if (const std::optional<int> nodes = number_from_environment("GROUP_WORLD_SIZE", 1))
      return {*node, *nodes};
    const int ranks_here = number_from_environment("LOCAL_WORLD_SIZE", 1).value_or(1);
    return {*node, number_from_environment("WORLD_SIZE", 1).value_or(1) / ranks_here};
  }
  if (const RankNames* mpi = names_of_mpi()) return node_under_mpi(*mpi);
  const std::optional<int> node = number_from_environment("SLURM_NODEID", 0);
  if (!node || !is_task_of_srun()) return {};
  for (const char* name : {"SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"}) {
    if (const std::optional<int> nodes = number_from_environment(name, 1)) return {*node, *nodes};
  }
  return {};
}

Share task_from_environment() {
  const std::optional<int> id = number_from_environment("SLURM_ARRAY_TASK_ID", 0);
  const std::optional<int> count = number_from_environment("SLURM_ARRAY_TASK_COUNT", 1);
  if (!id || !count || *count == 1) return {};
  const int first = number_from_environment("SLURM_ARRAY_TASK_MIN", 0).value_or(0);
  const int stated_step = number_from_environment("SLURM_ARRAY_TASK_STEP", 1).value_or(1);
  const std::optional<int> last = number_from_environment("SLURM_ARRAY_TASK_MAX", 0);
  if (!last) return {(*id - first) / stated_step, *count};
  // Of a list such as 0,2,4, SLURM tells only the ends and the count. That places up to three tasks.
  if (*count <= 3) return {*id == *last ? *count - 1 : static_cast<int>(*id > first), *count};
  const int step = (*last - first) / (*count - 1);
  if (step > 0 && first + (step * (*count - 1)) == *last && (*id - first) % step == 0)
    return {(*id - first) / step, *count};
  throw UsageError({}, "the tasks of this SLURM array are not evenly spaced, so none can tell its place",
                   fmt::format("submit it with --array=0-{}; what is finished is kept", *count - 1));
}

bool is_alone_on_purpose() {
  return number_from_environment("WORLD_SIZE", 1) == 1 && !number_from_environment("RANK", 0);
}

std::optional<int> local_rank_under_torchrun() {
  if (text_from_environment("TORCHELASTIC_RUN_ID").empty()) return std::nullopt;
  return number_from_environment("LOCAL_RANK", 0);
}

MeetingPlace meeting_place_from_environment() {
  MeetingPlace place{
      .master_address = text_from_environment("MASTER_ADDR"),
      .master_port = text_from_environment("MASTER_PORT"),
      .is_served_by_torchrun = text_from_environment("TORCHELASTIC_USE_AGENT_STORE") == "True"};
  if (names_of_mpi() != nullptr) {
    place.job = text_from_environment("PMIX_NAMESPACE");
  } else if (is_task_of_srun()) {
    place.nodes = text_from_environment("SLURM_STEP_NODELIST");
    place.job =
        fmt::format("{}.{}.{}", text_from_environment("SLURM_JOB_ID"), text_from_environment("SLURM_STEP_ID"),
                    text_from_environment("SLURM_RESTART_COUNT"));
  }
  return place;
}

std::string launch_id() {
  std::string id;
  for (const char* name : {"SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID", "TORCHELASTIC_RUN_ID",
                           "TORCHELASTIC_RESTART_COUNT"}) {
    if (const char* value = std::getenv(name)) id += valid_utf8(value) + " ";
  }
  return id;
}

std::string name_of_this_node() {
  std::string name = text_from_environment("SLURMD_NODENAME");
  std::array<char, 256> own{};
  if (name.empty() && ::gethostname(own.data(), own.size() - 1) == 0) name = own.data();
  return excerpt(name);
}

std::map<std::string, std::string> variables_of_local_rank(int rank, int count) {
  return {{"RANK", std::to_string(rank)},
          {"LOCAL_RANK", std::to_string(rank)},
          {"WORLD_SIZE", std::to_string(count)},
          {"LOCAL_WORLD_SIZE", std::to_string(count)}};
}

std::vector<std::string> launcher_rank_variables() {
  std::vector<std::string> names{
      "RANK",         "LOCAL_RANK",          "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID",
      "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"};
  for (const RankNames& mpi : kMpiNames) names.insert(names.end(), {mpi.rank, mpi.world_size});
  return names;
}

}  // namespace shardwave
