#include "shardwave/dataio/formats/lhotse/cut_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

constexpr double kMostRateRatio = 256;
constexpr std::size_t kMostEffects = 16;

/// The time before an effect that becomes `seconds` after it. Lhotse rounds it to frames at each step.
double time_before(const CutEffect& effect, double speed, double seconds, int rate_hz) {
  if (speed == 0) {
    return effect.from_hz == effect.to_hz
               ? seconds
               : static_cast<double>(frames_in(seconds, effect.from_hz)) / effect.from_hz;
  }
  const double frames = static_cast<double>(frames_in(seconds, rate_hz)) / (1 / speed);
  // Halves go down for a faster speed, and up for a slower one.
  return (speed > 1 ? std::ceil(frames - 0.5 - 5e-9) : std::floor(frames + 0.5 + 5e-9)) / rate_hz;
}

class CutPlanner {
 public:
  explicit CutPlanner(const CutFields& fields) : fields_(fields) {}

  CutPlan plan(const Json& row) && {
    const bool is_recording = !member_of(row, "sources").is_null();
    CutSound sound =
        is_recording ? excerpt(row, Json(), 0, fields_.seconds(row, "duration")) : cut(row, Json());
    return {std::move(sound), std::move(parts_)};
  }

 private:
  struct Transform {
    CutEffect effect;
    /// 0 unless it is a change of speed.
    double speed = 0;
  };

  CutSound cut(const Json& json, const Json& type) {
    if (++cuts_ + parts_.size() > kMaxCutParts)
      fields_.refuse(fmt::format("the cut has more than {} tracks and files", kMaxCutParts), kSaveAudio);
    const CutKind kind = fields_.kind_of(json, type);
    if (kind == CutKind::kMixed) return mix(json);
    if (kind == CutKind::kPadding) {
      if (member_of(json, "num_samples").is_null())
        fields_.refuse("the 'PaddingCut' has no audio", "pad cuts that have recordings");
      const int rate_hz = fields_.rate_hz(json);
      return {.kind = kind, .format = {frames_in(fields_.seconds(json, "duration"), rate_hz), rate_hz, 1}};
    }
    const Json& recording = member_of(json, "recording");
    if (recording.is_null()) fields_.refuse("the cut has no recording", "attach one, or remove the cut");
    return excerpt(recording, member_of(json, "channel"), fields_.seconds(json, "start"),
                   fields_.seconds(json, "duration"));
  }

  Transform transform_of(const Json& json, int rate_hz) const {
    const Json& name = member_of(json, "name");
    const Json& settings = member_of(json, "kwargs");
    if (name == "Volume") return {{.gain = fields_.number(settings, "factor", -1e6, 1e6)}};
    Transform transform;
    if (name == "Speed") {
      transform.speed = fields_.number(settings, "factor", 1.0 / 16, 16);
      transform.effect = {static_cast<int>(std::nearbyint(rate_hz * transform.speed)), rate_hz};
    } else if (name == "Resample") {
      transform.effect = {fields_.rate_hz(settings, "source_sampling_rate"),
                          fields_.rate_hz(settings, "target_sampling_rate")};
    } else {
      fields_.refuse(fmt::format("the transform '{}' is not supported", shown_value(name)), kSaveAudio);
    }
    const auto [low, high] = std::minmax(transform.effect.from_hz, transform.effect.to_hz);
    if (high > kMostRateRatio * low)
      fields_.refuse(fmt::format("the rates {} and {} are too far apart", low, high));
    return transform;
  }

  std::vector<Transform> transforms_of(const Json& holder, int rate_hz) const {
    const Json& listed = member_of(holder, "transforms");
    if (listed.size() > kMostEffects)
      fields_.refuse(fmt::format("the cut has more than {} transforms", kMostEffects), kSaveAudio);
    std::vector<Transform> transforms;
    double spread = 1;
    for (const Json& json : listed) {
      const CutEffect& effect = transforms.emplace_back(transform_of(json, rate_hz)).effect;
      if (effect.from_hz > 0)
        spread *= std::max(1.0 * effect.from_hz / effect.to_hz, 1.0 * effect.to_hz / effect.from_hz);
    }
    if (spread > kMostRateRatio * kMostRateRatio) fields_.refuse("the transforms change the rate too much");
    return transforms;
  }

  CutSound excerpt(const Json& recording, const Json& channel, double start_s, double duration_s) {
    const int rate_hz = fields_.rate_hz(recording);
    CutSound sound{.format = {frames_in(duration_s, rate_hz), rate_hz, 0},
                   .first_part = parts_.size(),
                   .stored_rate_hz = rate_hz};
    const bool is_whole = std::abs(duration_s - fields_.seconds(recording, "duration")) <= 1e-3;
    std::vector<Transform> last_first = transforms_of(recording, rate_hz);
    std::ranges::reverse(last_first);
    for (const Transform& step : last_first) {
      start_s = time_before(step.effect, step.speed, start_s, rate_hz);
      duration_s = time_before(step.effect, step.speed, duration_s, rate_hz);
      if (step.speed == 0 && step.effect.from_hz > 0) sound.stored_rate_hz = step.effect.from_hz;
      sound.effects.insert(sound.effects.begin(), step.effect);
    }
    for (RecordingFile& file : files_of_recording(fields_, recording, channel)) {
      sound.format.channels += file.channels;
      parts_.push_back({std::move(file), start_s, is_whole ? std::nullopt : std::optional(duration_s),
                        start_s + duration_s});
    }
    sound.parts = parts_.size() - sound.first_part;
    if (sound.format.channels == 0 || sound.format.channels > kMaxChannels)
      fields_.refuse("the recording lists no channels, or too many");
    return sound;
  }

  static std::size_t reference_of(const Json& listed, const std::vector<CutSound>& tracks) {
    for (std::size_t i = 0; i < tracks.size(); ++i) {
      if (member_of(listed[i], "is_snr_reference") == true) return i;
    }
    const auto found = std::ranges::find_if(
        tracks, [](const CutSound& track) { return track.kind != CutKind::kPadding && !track.snr_db; });
    return found == tracks.end() ? 0 : static_cast<std::size_t>(found - tracks.begin());
  }

  void fit_into(AudioFormat& mix, const AudioFormat& track) const {
    if (track.sample_rate_hz != mix.sample_rate_hz) fields_.refuse("the tracks differ in their sample rate");
    if (track.channels != mix.channels && std::min(track.channels, mix.channels) > 1)
      fields_.refuse(
          fmt::format("tracks of {} and {} channels cannot be mixed", mix.channels, track.channels));
    mix.channels = std::max(mix.channels, track.channels);
  }

  /// Lhotse also reads a reference that stands apart, as one more track that is muted.
  static Json with_reference_as_track(Json cut) {
    Json reference = std::exchange(cut["snr_reference"], nullptr);
    reference["is_snr_reference"] = reference["mute"] = true;
    cut["tracks"].push_back(std::move(reference));
    return cut;
  }

  CutSound mix(const Json& json) {
    const Json& listed = member_of(json, "tracks");
    if (!listed.is_array() || listed.empty()) fields_.refuse("the 'MixedCut' has no tracks");
    if (member_of(json, "snr_reference").is_object()) return mix(with_reference_as_track(json));
    const std::vector<const Json*> audible = audible_tracks(json);
    CutSound sound{.kind = CutKind::kMixed};
    for (const Json& entry : listed) {
      const Json& inner = member_of(entry, "cut");
      CutSound& track = sound.tracks.emplace_back(cut(inner, member_of(entry, "type")));
      const int rate_hz = track.format.sample_rate_hz;
      const double offset_s = member_of(entry, "offset").is_null() ? 0 : fields_.seconds(entry, "offset");
      track.start_frame = frames_in(offset_s, rate_hz);
      if (!member_of(entry, "snr").is_null()) track.snr_db = fields_.number(entry, "snr", -200, 200);
      track.is_muted = std::ranges::count(audible, &entry) == 0;
      if (track.is_muted) continue;
      if (sound.format.channels == 0) sound.format = {0, rate_hz, 1};
      fit_into(sound.format, track.format);
      const double length_s =
          track.kind == CutKind::kMixed ? track.format.seconds() : fields_.seconds(inner, "duration");
      const double end_s = std::round((offset_s + length_s) * 1e8) / 1e8;
      sound.format.frames = std::max(sound.format.frames, frames_in(end_s, rate_hz));
    }
    sound.reference = reference_of(listed, sound.tracks);
    for (const Transform& transform : transforms_of(json, sound.format.sample_rate_hz)) {
      if (transform.effect.from_hz > 0)
        fields_.refuse("changing the rate after mixing is not supported", kSaveAudio);
      sound.effects.push_back(transform.effect);
    }
    return sound;
  }

  const CutFields& fields_;
  std::vector<CutPart> parts_;
  std::size_t cuts_ = 0;
};

}  // namespace

CutPlan plan_of_cut(const CutFields& fields, const Json& row) {
  CutPlan plan = CutPlanner(fields).plan(row);
  if (plan.sound.format.frames == 0) fields.refuse("the cut holds no audio", "fix or remove the row");
  return plan;
}

std::span<const std::string> fields_of_cut_plans() {
  static const std::array<std::string, 11> names{"type",          "recording",   "channel",      "start",
                                                 "duration",      "tracks",      "transforms",   "sources",
                                                 "sampling_rate", "num_samples", "snr_reference"};
  return names;
}

}  // namespace shardwave
