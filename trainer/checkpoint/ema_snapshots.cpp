#include "shardwave/trainer/checkpoint/ema_snapshots.h"

#include <fmt/core.h>

#include <regex>
#include <set>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/folders.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kRemedy =
    "restore them, or use the live weights or one of ema.widths, which need no snapshots";

EmaSnapshot snapshot_in(const stdfs::path& run, const Json& entry) {
  EmaSnapshot snapshot{.average = entry.at("average"), .updates = entry.at("updates")};
  snapshot.file =
      run / "ema" / fmt::format("update-{:08}-{}.safetensors", snapshot.updates, snapshot.average);
  return snapshot;
}

}  // namespace

Json write_ema_snapshot(const stdfs::path& run, std::size_t average, std::int64_t updates,
                        const NamedArrays& arrays) {
  Json entry{{"average", average}, {"updates", updates}};
  const stdfs::path file = snapshot_in(run, entry).file;
  make_folders(file.parent_path());
  entry["file"] = to_json(publish_safetensors(real_file_system(), file, arrays));
  return entry;
}

std::vector<EmaSnapshot> ema_snapshots_of(const Checkpoint& checkpoint) {
  std::vector<EmaSnapshot> snapshots;
  for (const Json& entry : checkpoint.state.value("ema_snapshots", Json::array())) {
    if (run_of(checkpoint).empty())
      throw DataError({.file = checkpoint.folder}, "lies outside its run, whose ema/ holds its EMA snapshots",
                      kRemedy);
    const stdfs::path file = snapshots.emplace_back(snapshot_in(run_of(checkpoint), entry)).file;
    if (!is_intact(file, entry.at("file"))) {
      throw DataError({.file = file}, "this EMA snapshot is missing or fails its checksum", kRemedy);
    }
  }
  return snapshots;
}

void copy_ema_snapshots(const Checkpoint& checkpoint, const stdfs::path& run) {
  for (const EmaSnapshot& snapshot : ema_snapshots_of(checkpoint)) {
    const stdfs::path copy = run / "ema" / snapshot.file.filename();
    make_folders(copy.parent_path());
    std::error_code failure;
    if (stdfs::equivalent(snapshot.file, copy, failure)) continue;
    remove_tree(copy);
    stdfs::create_hard_link(snapshot.file, copy, failure);
    if (failure) stdfs::copy_file(snapshot.file, copy, failure);
    if (failure) throw_system_error(copy, "write", failure.value());
  }
}

void remove_other_ema_snapshots(const stdfs::path& run, const Json& list) {
  const std::regex own(R"(\.?update-\d+-\d+\.safetensors(\..*partial)?)");
  std::set<stdfs::path> listed;
  for (const Json& entry : list) listed.insert(snapshot_in(run, entry).file.filename());
  for (const std::string& name : names_in(run / "ema")) {
    if (std::regex_match(name, own) && !listed.contains(name)) remove_tree(run / "ema" / name);
  }
}

}  // namespace shardwave
