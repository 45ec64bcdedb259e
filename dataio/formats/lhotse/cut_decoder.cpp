#include "shardwave/dataio/formats/lhotse/cut_decoder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/formats/lhotse/sinc_resampling.h"
#include "shardwave/dataio/formats/lhotse/track_mix.h"

namespace shardwave {
namespace {

using DecoderPtr = std::unique_ptr<AudioDecoder>;

/// A clip cut to a length, or continued to it by its mirror image.
class FittedClip : public AudioDecoder {
 public:
  FittedClip(DecoderPtr clip, const AudioFormat& format)
      : clip_(std::move(clip)), format_(format), length_(clip_->format().frames) {}

  AudioFormat format() const override { return format_; }
  Speakers speakers() const override { return clip_->speakers(); }

  void read(std::int64_t first, const Planar& out) override {
    const std::int64_t own = std::clamp<std::int64_t>(length_ - first, 0, out.frames);
    if (own > 0) clip_->read(first, out.slice(0, own));
    if (own == out.frames) return;
    if (length_ == 0) {
      out.clear();
      return;
    }
    const Planar tail = buffer_.view(out.channels, tail_frames());
    clip_->read(length_ - tail.frames, tail);
    const std::int64_t period = std::max<std::int64_t>(1, 2 * (length_ - 1));
    for (std::int64_t i = own; i < out.frames; ++i) {
      const std::int64_t turned = (first + i) % period;
      const std::int64_t at = std::min(turned, period - turned) - (length_ - tail.frames);
      for (int c = 0; c < out.channels; ++c) out.channel(c).begin()[i] = tail.channel(c).begin()[at];
    }
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    if (first < length_) clip_->will_read(first, std::min(frames, length_ - first));
    if (first + frames > length_ && length_ > 0) clip_->will_read(length_ - tail_frames(), tail_frames());
  }

 private:
  std::int64_t tail_frames() const { return std::min(length_, format_.frames - length_ + 1); }

  DecoderPtr clip_;
  AudioFormat format_;
  std::int64_t length_;
  PlanarBuffer buffer_;
};

DecoderPtr span_of_part(const CutPart& part, DecoderPtr file, int rate_hz) {
  // Such as Opus, which Lhotse decodes at the rate that the recording states.
  if (file->format().sample_rate_hz != rate_hz) file = converted(std::move(file), {.sample_rate = rate_hz});
  const std::int64_t length = file->format().frames;
  const std::int64_t first = std::min(length - 1, frames_in(part.offset_s, rate_hz));
  const std::int64_t frames = part.duration_s ? frames_in(*part.duration_s, rate_hz) : length;
  return excerpt_of(std::move(file), first, std::clamp<std::int64_t>(frames, 1, length - first));
}

DecoderPtr decoder_of_sound(const CutPlan& plan, const CutSound& sound, const OpenCutPart& open);

std::vector<MixedTrack> tracks_of(const CutPlan& plan, const CutSound& sound, const OpenCutPart& open) {
  std::vector<MixedTrack> tracks;
  int channel = 0;
  for (std::size_t part = sound.first_part; part < sound.first_part + sound.parts; ++part) {
    tracks.push_back({.clip = span_of_part(plan.parts[part], open(part), sound.stored_rate_hz),
                      .first_channel = std::exchange(channel, channel + plan.parts[part].file.channels)});
  }
  for (const CutSound& track : sound.tracks) {
    tracks.push_back({.clip = decoder_of_sound(plan, track, open),
                      .start_frame = track.start_frame,
                      .snr_db = track.snr_db,
                      .gain = track.is_muted ? 0.0 : 1.0});
  }
  return tracks;
}

DecoderPtr decoder_of_sound(const CutPlan& plan, const CutSound& sound, const OpenCutPart& open) {
  std::vector<MixedTrack> tracks = tracks_of(plan, sound, open);
  AudioFormat joined = sound.format;
  if (!tracks.empty()) joined.frames = 0;
  for (const MixedTrack& track : tracks) {
    if (track.gain != 0)
      joined.frames = std::max(joined.frames, track.start_frame + track.clip->format().frames);
  }
  DecoderPtr clip =
      sound.parts == 1 ? std::move(tracks.front().clip) : mix_of(std::move(tracks), sound.reference, joined);
  for (const CutEffect& effect : sound.effects) {
    if (effect.from_hz > 0) {
      clip = resampled_as_by_lhotse(std::move(clip), effect.from_hz, effect.to_hz);
      continue;
    }
    const AudioFormat format = clip->format();
    std::vector<MixedTrack> scaled;
    scaled.push_back({.clip = std::move(clip), .gain = effect.gain});
    clip = mix_of(std::move(scaled), 0, format);
  }
  return std::make_unique<FittedClip>(std::move(clip), sound.format);
}

}  // namespace

std::unique_ptr<AudioDecoder> decoder_of_cut(const CutPlan& plan, const OpenCutPart& open) {
  return decoder_of_sound(plan, plan.sound, open);
}

}  // namespace shardwave
