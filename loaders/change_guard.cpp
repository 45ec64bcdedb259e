#include "shardwave/loaders/change_guard.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/index/sweep.h"

namespace shardwave {
namespace {

using namespace std::chrono_literals;

constexpr auto kSweepPause = 50ms;
constexpr std::uint64_t kStepsBetweenNotes = 30s / kSweepPause;

std::vector<SourceWatch::Passed> watched_in(const OpenSource& source) {
  const std::shared_ptr<SourceWatch> watch = source.dataset.watch();
  return watch ? watch->passed() : std::vector<SourceWatch::Passed>();
}

}  // namespace

struct ChangeGuard::Shared {
  void sweep(std::vector<WatchedFiles> files, Ranks ranks) {
    Sweep sweep(std::move(files), ranks.rank, ranks.world_size);
    std::unique_lock lock(mutex);
    for (std::uint64_t steps = 1; !sweep.is_done(); ++steps) {
      if (woken.wait_for(lock, kSweepPause, [&] { return must_stop; })) break;
      lock.unlock();
      std::vector<Sweep::Finding> fresh;
      sweep.step(fresh);
      if (steps % kStepsBetweenNotes == 0) sweep.note_progress();
      lock.lock();
      findings.insert(findings.end(), fresh.begin(), fresh.end());
    }
    lock.unlock();
    sweep.note_progress();
  }

  void end() {
    const std::scoped_lock lock(mutex);
    has_ended = true;
    woken.notify_all();
  }

  /// For each set of the sweep.
  std::vector<std::size_t> source_of;
  std::mutex mutex;
  std::condition_variable woken;
  bool must_stop = false;
  bool has_ended = false;
  std::vector<Sweep::Finding> findings;
};

ChangeGuard::ChangeGuard(const LoaderSettings& settings) : settings_(settings) {}

ChangeGuard::~ChangeGuard() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(shared_->mutex);
  shared_->must_stop = true;
  shared_->woken.notify_all();
  const bool has_ended = shared_->woken.wait_for(lock, 2s, [&] { return shared_->has_ended; });
  lock.unlock();
  if (has_ended) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void ChangeGuard::start_sweep() {
  if (shared_) return;
  shared_ = std::make_shared<Shared>();
  std::vector<WatchedFiles> files;
  for (std::size_t i = 0; i < settings_.all_sources().size(); ++i) {
    for (SourceWatch::Passed& passed : watched_in(settings_.source(i))) {
      if (passed.was_all) continue;
      shared_->source_of.push_back(i);
      files.push_back(std::move(passed.files));
    }
  }
  if (files.empty()) return;
  // A staged share is seen only by the ranks of its node.
  Ranks ranks = settings_.ranks;
  ranks.world_size /= settings_.node.count;
  ranks.rank %= ranks.world_size;
  try {
    thread_ = std::thread([shared = shared_, files = std::move(files), ranks]() mutable {
      try {
        shared->sweep(std::move(files), ranks);
        shared->end();
      } catch (const std::exception&) {
        shared->end();  // A lack of memory or a lost index, which the batches meet too.
      }
    });
  } catch (const std::system_error&) {
    shared_.reset();  // The next batch tries again.
  }
}

void ChangeGuard::check(const Changes& changes) {
  if (!shared_) return;
  std::unique_lock lock(shared_->mutex);
  while (!shared_->findings.empty()) {
    const Sweep::Finding found = shared_->findings.front();
    const std::size_t number = shared_->source_of[found.set];
    const OpenSource& source = settings_.source(number);
    // People delete the files of rows that they have left out.
    const std::uint64_t faulty = source.kept.leaves_out_unreadable() ? source.kept.unreadable().size() : 0;
    const bool uses_all_rows =
        source.kept.rows().size() + faulty == source.dataset.rows() &&
        (number >= changes.excluded.size() || changes.excluded[number].from_step.empty());
    if (found.was_read && uses_all_rows)
      throw IoError({.file = found.path}, "changed after it was indexed", remedy_for_change(found.is_noted));
    shared_->findings.erase(shared_->findings.begin());
    lock.unlock();
    settings_.options.observer.warn(
        printable(fmt::format("{}: changed after it was indexed, and this loader keeps the rows that it had; "
                              "to take the change, {}",
                              found.path, remedy_for_change(found.is_noted))));
    lock.lock();
  }
}

void ChangeGuard::explain(const IoError& failure) const {
  bool is_noted = false;
  for (const OpenSource* source : settings_.all_sources())
    is_noted = note_if_changed(source->dataset.watch().get(), failure.place().file) || is_noted;
  if (is_noted) throw_if_restart_helps(failure);
}

std::string outline_of(const OpenSource& source) {
  if (const std::optional<NodeShare>& share = source.dataset.share(); share && share->nodes > 1)
    return fmt::format("a share of the rows with the hash {}", to_hex(share->identity));
  std::uint64_t hash = checksum(record_bytes(source.kept.hash()), source.dataset.metas().identity());
  for (const UsedColumn& column : source.columns) {
    const FileTable* files = column.stored->files();
    hash = checksum(record_bytes(files != nullptr ? files->listed_identity() : column.stored->stored_bytes()),
                    hash);
  }
  return fmt::format("{} rows with the hash {} ({} kept)", source.dataset.rows(), to_hex(hash),
                     source.kept.rows().size());
}

}  // namespace shardwave
