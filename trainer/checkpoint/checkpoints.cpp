#include "shardwave/trainer/checkpoint/checkpoints.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/temporary_names.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kFormat = "shardwave-checkpoint";
constexpr int kVersion = 2;
/// A checkpoint in one part has nothing that older readers lack.
constexpr int kVersionOfOnePart = 1;
constexpr const char* kManifest = "checkpoint.json";

/// The manifest of a checkpoint that was removed from a folder with files of the user's.
constexpr const char* kExpiredManifest = ".expired.json";

std::string folder_name(std::int64_t step) { return fmt::format("step-{:08}", step); }

std::optional<std::int64_t> step_of(std::string_view name) {
  const std::int64_t step = parse_whole<std::int64_t>(name.substr(name.find('-') + 1)).value_or(-1);
  return step >= 0 && name == folder_name(step) ? std::optional(step) : std::nullopt;
}

/// Covers the manifest's own values, so that a changed digit in the loader's position cannot pass.
std::string seal_of(Json manifest) {
  manifest.erase("checksum");
  return to_hex(checksum(to_text(manifest)));
}

FileDigest digest_of(const stdfs::path& path) {
  const File file = File::open_regular(path);
  std::vector<std::byte> buffer(std::size_t{1} << 20U);
  RunningChecksum sum;
  std::uint64_t size = 0;
  while (const std::size_t count = file.read_some(size, buffer)) {
    sum.add(std::span(buffer).first(count));
    size += count;
  }
  return {.bytes = size, .checksum = sum.value()};
}

/// Null if it is missing or not JSON. A failed read is no sign of damage, and throws.
Json read_manifest(const stdfs::path& folder) {
  std::string text;
  if (const std::optional<FileStamp> stamp = stamp_of(folder / kManifest)) {
    text.resize(stamp->size);
    File::open_regular(folder / kManifest).read(0, std::as_writable_bytes(std::span(text)));
  }
  try {
    return parse_json(text, folder / kManifest);
  } catch (const DataError&) {
    return {};
  }
}

std::optional<std::string> find_damage(const stdfs::path& folder, const Json& manifest,
                                       std::optional<std::int64_t> step) {
  // A newer shardwave's checkpoint is not damaged, and must not be set aside.
  if (manifest.contains("version") && manifest["version"].is_number_integer() &&
      manifest["version"] > kVersion)
    check_format(manifest, kFormat, kVersion, folder / kManifest);
  if (!manifest.is_object()) return fmt::format("{} is missing or not JSON", kManifest);
  if (manifest.value("checksum", Json()) != seal_of(manifest))
    return fmt::format("{} fails its checksum", kManifest);
  if (step && manifest.at("step") != *step) return fmt::format("it holds step {}", to_text(manifest["step"]));
  for (const auto& file : manifest.at("files").items()) {
    if (!stamp_of(folder / file.key())) return fmt::format("{} is missing", file.key());
    if (!is_intact(folder / file.key(), file.value()))
      return fmt::format("{} fails its checksum", file.key());
  }
  check_format(manifest, kFormat, kVersion, folder / kManifest);
  return std::nullopt;
}

void write_manifest(FileSystem& fs, const stdfs::path& folder, Json manifest) {
  const std::string seal = seal_of(manifest);
  manifest["checksum"] = seal;
  write_atomically(fs, folder / kManifest, bytes_of(to_text(manifest, 2) + "\n"));
}

/// Those in the folder that the checkpoint brought, but for its manifest. Others are the user's.
std::vector<std::string> own_names_in(const stdfs::path& folder) {
  const Json manifest = read_manifest(folder);
  const Json files = manifest.is_object() ? manifest.value("files", Json()) : Json();
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names,
                [&](const std::string& name) { return !files.contains(name) && !is_temporary_name(name); });
  return names;
}

Checkpoint described_by(const Json& manifest, stdfs::path folder) {
  return {.folder = std::move(folder),
          .step = manifest.at("step"),
          .state = manifest.at("state"),
          .parts = manifest.value("parts", 1)};
}

}  // namespace

std::string part_file_name(const std::string& group, int index, int count) {
  if (count == 1) return group + ".safetensors";
  return fmt::format("{}.part-{:05}-of-{:05}.safetensors", group, index, count);
}

Json to_json(const FileDigest& digest) {
  return {{"bytes", digest.bytes}, {"xxh3", to_hex(digest.checksum)}};
}

bool is_intact(const stdfs::path& file, const Json& recorded) {
  return stamp_of(file) && to_json(digest_of(file)) == recorded;
}

stdfs::path run_of(const Checkpoint& checkpoint) {
  const stdfs::path run = checkpoint.folder.parent_path().parent_path();
  const bool is_in_run =
      checkpoint.folder.parent_path().filename() == "checkpoints" && stamp_of(run / "run.json");
  return is_in_run ? run : stdfs::path();
}

bool is_checkpoint(const stdfs::path& folder) {
  return stdfs::is_directory(folder) && stamp_of(folder / kManifest);
}

Checkpoint find_checkpoint(const stdfs::path& path, const Observer& observer) {
  if (!stamp_of(path)) throw_system_error(path, "open", ENOENT);
  if (is_checkpoint(path)) {
    const Json manifest = read_manifest(path);
    if (const std::optional<std::string> damage = find_damage(path, manifest, std::nullopt))
      throw DataError({.file = path}, "the checkpoint is damaged: " + *damage,
                      "restore a copy, or use another");
    // By its real name: a link such as best moves on while its run does.
    return described_by(manifest, stdfs::canonical(path));
  }
  if (stdfs::is_directory(path)) {
    if (auto newest = Checkpoints(real_file_system(), path / "checkpoints").newest(observer))
      return *std::move(newest);
  }
  throw UsageError({.file = path}, "is no checkpoint, and no run that has one",
                   "name a run.dir, or a folder in its checkpoints/");
}

std::vector<stdfs::path> Checkpoint::files_of(const std::string& group) const {
  std::vector<stdfs::path> files;
  files.reserve(static_cast<std::size_t>(parts));
  for (int index = 0; index < parts; ++index) files.push_back(folder / part_file_name(group, index, parts));
  return files;
}

void Checkpoint::read(const TensorGroups& groups) const {
  for (const auto& [name, arrays] : groups) open(name).fill(arrays);
}

Checkpoints::Checkpoints(FileSystem& fs, stdfs::path folder) : fs_(fs), folder_(std::move(folder)) {}

stdfs::path Checkpoints::folder_of(std::int64_t step) const { return folder_ / folder_name(step); }

std::vector<std::int64_t> Checkpoints::steps() const {
  std::vector<std::int64_t> steps;
  for (const std::string& name : names_in(folder_)) {
    const std::optional<std::int64_t> step = step_of(name);
    if (step && !stamp_of(folder_ / name / kExpiredManifest)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

std::optional<Checkpoint> Checkpoints::newest(const Observer& observer) const {
  std::vector<std::string> findings;
  for (std::vector<std::int64_t> left = steps(); !left.empty(); left.pop_back()) {
    const stdfs::path folder = folder_of(left.back());
    const Json manifest = read_manifest(folder);
    if (const std::optional<std::string> damage = find_damage(folder, manifest, left.back())) {
      findings.push_back(fmt::format("{} is damaged: {}", folder.string(), *damage));
      continue;
    }
    for (const std::string& finding : findings)
      observer.warn(fmt::format("{}; falling back to step {}", finding, left.back()));
    return described_by(manifest, folder);
  }
  if (findings.empty()) return std::nullopt;
  throw DataError({}, findings.front() + ", and no whole checkpoint is left",
                  fmt::format("restore a copy, or delete {} to train from the start", folder_.string()));
}

void Checkpoints::begin(std::int64_t step) const {
  remove_tree(partial_path(folder_of(step)));
  make_folders(partial_path(folder_of(step)));
}

CheckpointFiles Checkpoints::write(std::int64_t step, const CheckpointPart& part) const {
  const stdfs::path partial = partial_path(folder_of(step));
  CheckpointFiles files{.parts = part.count};
  for (const auto& [group, arrays] : part.groups) {
    std::map<std::string, std::string> metadata;
    if (part.whole_shapes.contains(group)) metadata[kWholeShapes] = to_text(part.whole_shapes.at(group));
    const std::string name = part_file_name(group, part.index, part.count);
    files.digests[name] = write_safetensors(fs_, partial / name, arrays, metadata);
  }
  if (part.index > 0) fs_.sync_folder(partial);  // The commit syncs it only for the machine of part 0.
  return files;
}

void Checkpoints::commit(std::int64_t step, const CheckpointFiles& files, const Json& state) const {
  const stdfs::path partial = partial_path(folder_of(step));
  Json manifest{{"format", kFormat},
                {"version", files.parts == 1 ? kVersionOfOnePart : kVersion},
                {"step", step},
                {"files", Json::object()},
                {"state", state}};
  if (files.parts > 1) manifest["parts"] = files.parts;
  for (const auto& [name, digest] : files.digests) manifest["files"][name] = to_json(digest);
  write_manifest(fs_, partial, std::move(manifest));
  fs_.rename(partial, folder_of(step));
  fs_.sync_folder(folder_);
  fs_.sync_folder(folder_.parent_path());  // The first checkpoint also creates `folder_`.
}

void Checkpoints::restate(std::int64_t step, const Json& state) const {
  Json manifest = read_manifest(folder_of(step));
  manifest.at("state") = state;
  write_manifest(fs_, folder_of(step), std::move(manifest));
}

void Checkpoints::remove(std::int64_t step) const {
  // Either way it is renamed first, so that a kill leaves no half-deleted checkpoint under a real name.
  const stdfs::path folder = folder_of(step);
  const std::vector<std::string> own = own_names_in(folder);
  const bool has_manifest = stamp_of(folder / kManifest).has_value();
  if (names_in(folder).size() == own.size() + (has_manifest ? 1 : 0)) {
    fs_.rename(folder, partial_path(folder));
    remove_tree(partial_path(folder));
  } else if (has_manifest) {
    fs_.rename(folder / kManifest, folder / kExpiredManifest);
    for (const std::string& name : own) remove_tree(folder / name);
  }
}

void Checkpoints::keep_newest(std::int64_t count, const std::function<bool(std::int64_t)>& spared) const {
  const std::vector<std::int64_t> all = steps();
  for (std::int64_t i = 0; count > 0 && i < std::ssize(all) - count; ++i) {
    const std::int64_t step = all[static_cast<std::size_t>(i)];
    if (!spared || !spared(step)) remove(step);
  }
}

void Checkpoints::clear_after(std::int64_t step) const {
  for (const std::string& name : names_in(folder_)) {
    if (name.starts_with(".step-") && name.ends_with(".partial")) {
      remove_tree(folder_ / name);
    } else if (step_of(name) > step) {
      // Under a name of its own, since the user may have put files into an earlier one.
      const std::string stem = (stamp_of(folder_ / name / kExpiredManifest) ? "expired-" : "damaged-") + name;
      stdfs::path aside = folder_ / stem;
      for (int number = 2; stamp_of(aside); ++number) aside = folder_ / fmt::format("{}-{}", stem, number);
      fs_.rename(folder_ / name, aside);
    }
  }
}

}  // namespace shardwave
