#include "shardwave/trainer/recipes/nar/lhotse_codes.h"

#include <fmt/core.h>

#include <cmath>

#include "shardwave/dataio/table/description.h"
#include "shardwave/trainer/recipes/shared/spread_rows.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// A cut's files, without their suffix.
constexpr const char* kStem = "{supervisions[0].id|strip=small/,medium/,large/}";
/// Saved runs know the files by names that start with this.
constexpr const char* kIdentityPrefix = "codes_dir/";

}  // namespace

SourceSpec LhotseCodes::locate(SourceSpec cuts) const {
  if (std::error_code ignored; !stdfs::is_directory(folder, ignored))
    throw UsageError({.file = folder}, "data.codes_dir is not a folder",
                     "name the one with the .pt and .txt files");
  const std::string stem = kStem;
  Json columns;
  columns[codes_column] = {
      {"storage", "files"}, {"pattern", stem + ".pt"}, {"rate", frame_rate_hz}, {"time_axis", 1}};
  columns[text_column] = {{"storage", "files"}, {"pattern", stem + ".txt"}};
  Json description{{"format", kDescriptionFormat}, {"version", kDescriptionVersion}};
  for (const stdfs::path& file : {cuts.path, val_cuts}) {
    if (std::error_code ignored; !file.empty() && !stdfs::is_regular_file(file, ignored))
      throw UsageError({.file = file}, "is no file of Lhotse cuts", "name one, or leave out data.codes_dir");
  }
  Json split{{"columns", columns}, {"identity_prefix", kIdentityPrefix}};
  description["splits"]["train"] = split;
  if (!val_cuts.empty()) {
    split["metas"] = stdfs::absolute(val_cuts).string();
    description["splits"]["val"] = split;
  }
  cuts.open.root = folder;
  cuts.open.description = std::make_shared<const Json>(std::move(description));
  return cuts;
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
