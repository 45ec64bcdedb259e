#include "shardwave/trainer/loop/saving.h"

#include <fmt/core.h>

#include <random>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/trainer/distributed/agreement.h"
#include "shardwave/trainer/launch/roster.h"

namespace shardwave {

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

void Saver::start(std::int64_t step, CheckpointPart part, Commit commit) {
  if (team_.is_leader()) checkpoints_.begin(step);
  awaits_other_parts_ = part.count > 1;
  if (awaits_other_parts_) team_.wait_for_all();
  commit_ = std::move(commit);
  work_ = std::async(std::launch::async, [this, step, part = std::move(part)]() mutable {
    files_ = checkpoints_.write(step, std::exchange(part, {}));
    if (files_.parts == 1) commit_(files_);
  });
}

void Saver::then(std::function<void()> work) {
  if (awaits_other_parts_) {
    commit_ = [commit = std::move(commit_), work = std::move(work)](const CheckpointFiles& files) {
      commit(files);
      work();
    };
    return;
  }
  work_ = std::async(std::launch::async, [before = std::move(work_), work = std::move(work)]() mutable {
    if (before.valid()) before.get();
    work();
  });
}

bool Saver::is_writing() {
  if (work_.valid() && work_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) wait();
  return work_.valid();
}

void Saver::commit_parts() {
  if (!std::exchange(awaits_other_parts_, false)) return;
  wait();
  exchange_digests();
  if (commit_) work_ = std::async(std::launch::async, [this] { commit_(files_); });
}

void Saver::finish() {
  commit_parts();
  wait();
}

void Saver::wait() {
  if (work_.valid()) work_.get();
}

void Saver::exchange_digests() {
  Json own = Json::object();
  for (const auto& [name, digest] : files_.digests) own[name] = {digest.bytes, digest.checksum};
  for (const std::string& text : team_.gather(to_text(own))) {
    const Json digests = Json::parse(text);
    for (const auto& [name, digest] : digests.items())
      files_.digests[name] = {.bytes = digest.at(0), .checksum = digest.at(1)};
  }
}

}  // namespace shardwave
