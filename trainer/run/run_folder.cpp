#include "shardwave/trainer/run/run_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "shardwave/dataio/audio/wav_writer.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kFormat = "shardwave-run";
constexpr int kVersion = 1;
constexpr const char* kMarker = "run.json";
constexpr const char* kLock = ".lock";

bool is_run_folder(const stdfs::path& folder) {
  if (!stamp_of(folder / kMarker)) return false;
  const Json marker = Json::parse(read_text_file(folder / kMarker), nullptr, /*allow_exceptions=*/false);
  if (!marker.contains("format") || marker["format"] != kFormat) return false;
  check_format(marker, kFormat, kVersion, folder / kMarker);
  return true;
}

void check_writable(const stdfs::path& folder) {
  stdfs::path nearest = stdfs::absolute(folder);
  std::error_code ignored;
  while (!stdfs::exists(nearest, ignored) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!stdfs::is_directory(nearest, ignored)) {
    throw UsageError({.file = nearest}, "is a file, so it cannot hold a run", "choose another run.dir");
  }
  if (::access(nearest.c_str(), W_OK | X_OK) != 0) throw_system_error(folder, "write", errno);
}

File take_lock(const stdfs::path& folder) {
  File lock(folder / kLock, O_RDWR | O_CREAT);
  // A job that was just killed keeps its lock until the kernel has torn it down.
  if (!lock.lock(std::chrono::seconds(3))) {
    throw IoError({.file = folder}, "another job is training in this folder",
                  "wait for it or stop it, or choose another run.dir");
  }
  return lock;
}

}  // namespace

RunFolder::RunFolder(FileSystem& fs, const TrainConfig& config)
    : fs_(fs), config_(config), checkpoints_(fs, config.run.dir / "checkpoints") {
  const stdfs::path& folder = config.run.dir;
  check_writable(folder);
  // Listed before the marker is looked for: a job that starts meanwhile writes the marker ahead of all else.
  const std::vector<std::string> names = names_in(folder);
  if (is_run_folder(folder)) return;
  const stdfs::path& cache = config.loader.cache_dir;
  for (const std::string& name : names) {
    if (name == kLock || name == partial_path(kMarker) || (!cache.empty() && is_within(cache, folder / name)))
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
  if (is_run_folder(folder)) return;
  write_atomically(fs_, folder / kMarker,
                   bytes_of(to_text({{"format", kFormat}, {"version", kVersion}}) + "\n"));
}

std::optional<Checkpoint> RunFolder::resume_point(const Observer& observer) const {
  std::optional<Checkpoint> checkpoint = checkpoints_.newest(observer);
  if (!checkpoint) return std::nullopt;
  const std::vector<std::string> changes =
      changes_since(checkpoint->state.at("config"), config_, checkpoint->folder);
  if (checkpoint->step > config_.steps) {
    throw UsageError(
        {.file = checkpoint->folder}, fmt::format("the run is already past train.steps={}", config_.steps),
        fmt::format("set train.steps to {} or more, or choose another run.dir", checkpoint->step));
  }
  for (const std::string& change : changes) observer.warn("the config has changed: " + change);
  return checkpoint;
}

void RunFolder::write_config() const {
  // Not escaped to ASCII: the file is read back as a config, and YAML has no surrogate pairs.
  write_atomically(fs_, config_.run.dir / "config.json",
                   bytes_of(nest_sections(config_.resolved).dump(2) + "\n"));
}

void RunFolder::write_samples(std::int64_t number, const NamedArrays& sounds, int sample_rate_hz) const {
  make_folders(samples_folder());
  for (const auto& [name, sound] : sounds) {
    const Planar samples{.data = sound.values<float>().data(),
                         .channels = static_cast<int>(sound.shape()[0]),
                         .frames = sound.shape()[1]};
    write_wav(samples_folder() / fmt::format("{}-{}.wav", number, name), samples, sample_rate_hz);
  }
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
