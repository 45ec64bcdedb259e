#include "shardwave/trainer/loop/saving.h"

#include <fmt/core.h>

#include <random>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/trainer/launch/roster.h"
#include "shardwave/trainer/parallel/agreement.h"

namespace shardwave {
namespace {

/// A digest crosses the network as doubles, which hold this many bits of an integer exactly.
constexpr unsigned kHalfBits = 32;
constexpr std::size_t kValuesPerDigest = 3;

}  // namespace

void require_shared_folder(const Checkpoints& checkpoints, const Team& team) {
  // A name that no client of a network file system can have cached as missing. One that a kill leaves behind
  // looks like an unfinished checkpoint, and is cleared as such.
  const std::string token = team.broadcast(std::to_string(std::random_device()()));
  const std::filesystem::path probe = checkpoints.folder() / fmt::format(".step-probe-{}.partial", token);
  if (team.is_leader()) make_folders(probe);
  team.wait_for_all();
  const std::vector<int> blind = ranks_where(team, !stamp_of(probe));
  if (team.is_leader()) remove_tree(probe);
  if (blind.empty()) return;
  team.wait_for_all();
  throw UsageError({.file = checkpoints.folder().parent_path()},
                   fmt::format("{} cannot see the run folder of rank 0, where each rank of a sharded run "
                               "writes its part of a checkpoint",
                               name_ranks(blind)),
                   "put run.dir on a file system that all machines share, or set parallel.strategy=ddp");
}

CheckpointFiles write_parts(const Checkpoints& checkpoints, std::int64_t step, const CheckpointPart& part,
                            const Team& team) {
  if (team.is_leader()) checkpoints.begin(step);
  if (part.count == 1) return checkpoints.write(step, part);
  team.wait_for_all();
  CheckpointFiles files = checkpoints.write(step, part);

  const std::size_t per_rank = part.groups.size() * kValuesPerDigest;
  std::vector<double> all(per_rank * static_cast<std::size_t>(part.count));
  auto value = all.begin() + (static_cast<std::ptrdiff_t>(per_rank) * part.index);
  for (const auto& [group, arrays] : part.groups) {
    const FileDigest& digest = files.digests.at(part_file_name(group, part.index, part.count));
    *value++ = static_cast<double>(digest.bytes);
    *value++ = static_cast<double>(digest.checksum >> kHalfBits);
    *value++ = static_cast<std::uint32_t>(digest.checksum);
  }
  team.sum(all);
  value = all.begin();
  const auto next = [&value] { return static_cast<std::uint64_t>(*value++); };
  for (int index = 0; index < part.count; ++index) {
    for (const auto& [group, arrays] : part.groups) {
      FileDigest& digest = files.digests[part_file_name(group, index, part.count)];
      digest.bytes = next();
      digest.checksum = next() << kHalfBits;
      digest.checksum |= next();
    }
  }
  return files;
}

}  // namespace shardwave
