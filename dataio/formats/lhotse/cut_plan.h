#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardwave/dataio/formats/lhotse/recording_files.h"

namespace shardwave {

/// Lhotse fills a clip that is short by up to so much with its mirror image.
inline constexpr double kLhotseToleranceS = 0.5;

/// A change of rate, or else a gain. A change of speed is a change of rate that is not declared.
struct CutEffect {
  int from_hz = 0;
  int to_hz = 0;
  double gain = 1;
};

/// A stretch of a file, in the file's own time.
struct CutPart {
  RecordingFile file;
  double offset_s = 0;
  /// Unset: to the end.
  std::optional<double> duration_s;
  /// The file lasts so long, if the manifest is right.
  double end_s = 0;
};

/// How Lhotse makes the audio of a cut, or of a track in one.
struct CutSound {
  CutKind kind = CutKind::kData;
  AudioFormat format;
  std::vector<CutEffect> effects;

  /// Of a recording: its channels are those of these parts, at this rate before the effects.
  std::size_t first_part = 0;
  std::size_t parts = 0;
  int stored_rate_hz = 0;

  /// Of a mix. The level of the `reference` is that to which the others' ratios refer.
  std::vector<CutSound> tracks;
  std::size_t reference = 0;

  /// Of a track.
  std::int64_t start_frame = 0;
  std::optional<double> snr_db;
  bool is_muted = false;
};

struct CutPlan {
  CutSound sound;
  std::vector<CutPart> parts;

  /// Whether it is only a span of one file.
  bool is_plain() const { return sound.kind == CutKind::kData && sound.effects.empty() && parts.size() == 1; }
};

/// `row` is a cut, or a recording. Throws DataError for one that is malformed or needs what we do not have.
CutPlan plan_of_cut(const CutFields& fields, const Json& row);

/// The fields of a row that this looks at.
std::span<const std::string> fields_of_cut_plans();

}  // namespace shardwave
