#include "shardwave/trainer/recipes/nar/lhotse_codes.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// A cut's files, without their suffix. Their folder is reached through a link beside the description: in the
/// pattern it would be part of the data's identity, and a run could not follow its move.
constexpr const char* kLink = "codes_dir";
constexpr const char* kStem = "/{supervisions[0].id|strip=small/,medium/,large/}";

/// Ranks on several nodes may do this at once, so each writes under a name of its own.
stdfs::path kept(const std::string& description, const stdfs::path& codes) {
  const stdfs::path parent = index_folder().empty() ? stdfs::temp_directory_path() : index_folder();
  const stdfs::path folder = parent / ("cuts-" + to_hex(checksum(description + codes.native())));
  stdfs::path file = folder / "cuts.json";
  make_folders(folder);
  std::error_code failure;
  stdfs::create_directory_symlink(codes, folder / kLink, failure);
  if (failure && failure != std::errc::file_exists)
    throw_system_error(folder / kLink, "write", failure.value());
  if (stamp_of(file)) return file;
  const stdfs::path own = fmt::format("{}.{:x}", file.native(), std::random_device()());
  write_atomically(real_file_system(), own, bytes_of(description));
  real_file_system().rename(own, file);
  return file;
}

}  // namespace

Dataset LhotseCodes::open(const std::string& train_cuts, const OpenOptions& options) const {
  if (std::error_code ignored; !stdfs::is_directory(folder, ignored))
    throw UsageError({.file = folder}, "data.codes_dir is not a folder",
                     "name the one with the .pt and .txt files");
  const std::string stem = fmt::format("{}{}", kLink, kStem);
  Json columns;
  columns[codes_column] = {
      {"storage", "files"}, {"pattern", stem + ".pt"}, {"rate", frame_rate_hz}, {"time_axis", 1}};
  columns[text_column] = {{"storage", "files"}, {"pattern", stem + ".txt"}};
  Json description{{"format", kDescriptionFormat}, {"version", kDescriptionVersion}};
  const auto add_split = [&](const char* name, const stdfs::path& cuts) {
    if (std::error_code ignored; !stdfs::is_regular_file(cuts, ignored))
      throw UsageError({.file = cuts}, "is no file of Lhotse cuts", "name one, or leave out data.codes_dir");
    description["splits"][name] = {{"metas", stdfs::absolute(cuts).string()}, {"columns", columns}};
  };
  add_split("train", train_cuts);
  if (!val_cuts.empty()) add_split("val", val_cuts);
  return Dataset(kept(to_text(description, 2), stdfs::absolute(folder)), options);
}

void LhotseCodes::check_rate(const Dataset& split) const {
  // An encoder may drop or add a frame at each end, and a few cuts may have been trimmed.
  constexpr double kSlackFrames = 2;
  constexpr double kSlackShare = 0.05;
  const auto& codes = split.arrays(codes_column);
  double frames = 0;
  double seconds = 0;
  double slack = 0;
  for_spread_rows(split, kRowsChecked, [&](std::uint64_t row) {
    const Json duration = split.metas().row(row).value("duration", Json());
    if (!duration.is_number() || duration <= 0) return;
    frames += static_cast<double>(codes.shape(row, local_storage()).at(codes.summary().time_axis));
    seconds += duration.get<double>();
    slack += kSlackFrames;
  });
  if (std::abs(frames - (seconds * frame_rate_hz)) <= slack + (kSlackShare * frames)) return;
  throw UsageError({.file = split.metas().place(0).file},
                   fmt::format("the cuts' codes have {:.4g} frames for each second of their durations, but "
                               "data.frame_rate is {:g}",
                               frames / seconds, frame_rate_hz),
                   "set it to the rate of the codec that made them");
}

}  // namespace shardwave
