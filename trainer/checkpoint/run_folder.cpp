#include "shardwave/trainer/checkpoint/run_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/temporary_names.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/trainer/checkpoint/ema_snapshots.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kRunFormat = "shardwave-run";
constexpr int kRunVersion = 1;
constexpr const char* kMarker = "run.json";
constexpr const char* kLock = ".lock";
constexpr const char* kBusy = ".busy";

bool is_run_folder(const stdfs::path& folder) {
  if (!stamp_of(folder / kMarker)) return false;
  const Json marker = Json::parse(read_text_file(folder / kMarker), nullptr, /*allow_exceptions=*/false);
  if (!marker.contains("format") || marker["format"] != kRunFormat) return false;
  check_format(marker, kRunFormat, kRunVersion, folder / kMarker);
  return true;
}

[[noreturn]] void throw_taken(const stdfs::path& folder) {
  throw IoError({.file = folder}, "another job is training in this folder",
                "wait for it or stop it, or choose another run.dir");
}

File take_lock(const stdfs::path& folder) {
  File lock(folder / kLock, O_RDWR | O_CREAT);
  // A job that was just killed keeps its lock until the kernel has torn it down.
  if (!lock.lock(std::chrono::seconds(3))) throw_taken(folder);
  return lock;
}

}  // namespace

stdfs::path nearest_folder(const stdfs::path& folder, const char* key) {
  require_writable_place(folder);
  stdfs::path nearest = stdfs::absolute(folder);
  std::error_code ignored;
  while (!stdfs::exists(nearest, ignored) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!stdfs::is_directory(nearest, ignored))
    throw UsageError({.file = nearest}, "is a file, so it cannot hold a run or a cache",
                     fmt::format("choose another {}", key));
  if (::access(nearest.c_str(), W_OK | X_OK) != 0) throw_system_error(folder, "write", errno);
  return nearest;
}

RunFolder::RunFolder(FileSystem& fs, const TrainConfig& config)
    : fs_(fs), config_(config), checkpoints_(fs, config.run.dir / "checkpoints") {
  const stdfs::path& folder = config.run.dir;
  nearest_folder(folder, "run.dir");
  // Listed before the marker is looked for: a job that starts meanwhile writes the marker ahead of all else.
  const std::vector<std::string> names = names_in(folder);
  if (is_run_folder(folder)) return;
  const stdfs::path& cache = config.loader.cache_dir;
  for (const std::string& name : names) {
    if (name == kLock || name == kBusy || is_temporary_name(name) ||
        (!cache.empty() && is_within(cache, folder / name)))
      continue;
    throw UsageError({.file = folder}, fmt::format("holds '{}' and is not a run folder", name),
                     "set run.dir to a new or empty folder");
  }
}

void RunFolder::check_free() const {
  if (stamp_of(config_.run.dir / kLock)) take_lock(config_.run.dir);
}

void RunFolder::claim() {
  const stdfs::path& folder = config_.run.dir;
  make_folders(folder);
  lock_ = take_lock(folder);
  busy_ = BusyMarker::take(folder / kBusy);
  if (!busy_) throw_taken(folder);
  if (is_run_folder(folder)) return;
  write_atomically(fs_, folder / kMarker,
                   bytes_of(to_text({{"format", kRunFormat}, {"version", kRunVersion}}) + "\n"));
}

std::optional<Checkpoint> RunFolder::resume_point(const Observer& observer) const {
  std::optional<Checkpoint> checkpoint = checkpoints_.newest(observer);
  if (checkpoint && !config_.fork_from.empty() &&
      checkpoint->state.at("config").value("train.fork_from", Json()) !=
          config_.resolved.at("train.fork_from")) {
    throw UsageError({.file = config_.run.dir}, "has checkpoints of its own, so it cannot become a fork",
                     "give the fork a new run.dir; or, to resume this run, add train.fork_from=");
  }
  if (!checkpoint && !config_.fork_from.empty() && !config_.forks_pytorch_run())
    checkpoint = find_checkpoint(config_.fork_from, observer);
  if (!checkpoint) return std::nullopt;
  const std::vector<std::string> changes =
      changes_since(checkpoint->state.at("config"), config_, checkpoint->folder);
  const std::int64_t least_steps = checkpoint->step + (is_foreign(*checkpoint) ? 1 : 0);
  if (least_steps > config_.steps) {
    throw UsageError({.file = checkpoint->folder},
                     fmt::format("the run is already past train.steps={}", config_.steps),
                     fmt::format("set train.steps to {} or more, or choose another run.dir", least_steps));
  }
  for (const std::string& change : changes) observer.warn("the config has changed: " + change);
  return checkpoint;
}

void RunFolder::write_config() const {
  // Not escaped to ASCII: the file is read back as a config, and YAML has no surrogate pairs.
  write_atomically(fs_, config_.run.dir / "config.json",
                   bytes_of(nest_sections(config_.resolved).dump(2) + "\n"));
}

bool RunFolder::is_foreign(const Checkpoint& checkpoint) const {
  return checkpoint.folder != checkpoints_.folder_of(checkpoint.step);
}

Json RunFolder::inherit_from(const Checkpoint& checkpoint, const Observer& observer) const {
  const stdfs::path metrics = run_of(checkpoint) / metrics_path().filename();
  std::error_code failure;
  if (!run_of(checkpoint).empty() && stamp_of(metrics))
    stdfs::copy_file(metrics, metrics_path(), stdfs::copy_options::overwrite_existing, failure);
  if (failure) throw_system_error(metrics_path(), "write", failure.value());
  // The first run may have been made read-only.
  stdfs::permissions(metrics_path(), stdfs::perms::owner_write, stdfs::perm_options::add, failure);
  try {
    copy_ema_snapshots(checkpoint, config_.run.dir);
  } catch (const DataError& error) {
    observer.warn(fmt::format("{}: {}; this run will synthesise from its own alone", to_string(error.place()),
                              error.finding()));
    return Json::array();
  }
  return checkpoint.state.value("ema_snapshots", Json::array());
}

void RunFolder::link(const char* name, std::optional<std::int64_t> step) const {
  const stdfs::path path = config_.run.dir / name;
  std::error_code failure;
  if (stamp_of(path) && !stdfs::is_symlink(path, failure)) return;  // It is the user's.
  stdfs::remove(partial_path(path), failure);
  if (!step || !stamp_of(checkpoints_.folder_of(*step))) {
    if (stdfs::is_symlink(path, failure)) stdfs::remove(path, failure);
    return;
  }
  // They are only a convenience, which some file systems cannot offer.
  stdfs::create_directory_symlink(checkpoints_.folder_of(*step).lexically_relative(config_.run.dir),
                                  partial_path(path), failure);
  if (!failure) stdfs::rename(partial_path(path), path, failure);
}

void RunFolder::tidy(std::int64_t last, std::optional<std::int64_t> best,
                     const std::set<std::int64_t>& kept) const {
  link("last", last);
  link("best", best);
  checkpoints_.keep_newest(config_.run.keep_checkpoints, [&](std::int64_t old) {
    return old == best || kept.contains(old) || config_.run.keeps(old - 1, old);
  });
}

void RunFolder::rewind(std::int64_t step, const Json& ema_snapshots, std::optional<std::int64_t> best) const {
  checkpoints_.clear_after(step);
  link("last", step);
  link("best", best);
  remove_other_ema_snapshots(config_.run.dir, ema_snapshots);
}

std::vector<stdfs::path> RunFolder::sample_paths() const {
  std::vector<stdfs::path> paths;
  for (const std::string& name : names_in(samples_folder())) {
    if (name.ends_with(".wav")) paths.push_back(samples_folder() / name);
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace shardwave
