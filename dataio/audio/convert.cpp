#include "shardwave/dataio/audio/convert.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/convert/channel_mix.h"
#include "shardwave/dataio/audio/convert/phase_check.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// Long reads go in pieces, so that the buffers, which each thread keeps, stay small.
template <class ReadPiece>
void in_pieces(std::int64_t first, const Planar& out, std::int64_t piece_frames,
               const ReadPiece& read_piece) {
  for (std::int64_t done = 0; done < out.frames; done += piece_frames) {
    read_piece(first + done, out.slice(done, std::min(piece_frames, out.frames - done)));
  }
}

constexpr std::int64_t kPieceSamples = 1 << 21;

class Remixed : public AudioDecoder {
 public:
  Remixed(std::unique_ptr<AudioDecoder> inner, int channels)
      : inner_(std::move(inner)),
        channels_(channels),
        mix_(inner_->format().channels, inner_->speakers(), channels) {}

  AudioFormat format() const override {
    return AudioTarget{.channels = channels_}.applied_to(inner_->format());
  }

  Speakers speakers() const override { return mix_.speakers(); }

  void read(std::int64_t first, const Planar& out) override {
    const int channels = inner_->format().channels;
    in_pieces(first, out, kPieceSamples / channels, [&](std::int64_t piece_first, const Planar& piece) {
      thread_local PlanarBuffer buffer;
      const Planar in = buffer.view(channels, piece.frames);
      inner_->read(piece_first, in);
      mix_.run(in, piece);
      if (channels_ == 1) phase_.check(in, piece);
    });
  }

  void will_read(std::int64_t first, std::int64_t frames) override { inner_->will_read(first, frames); }

 private:
  std::unique_ptr<AudioDecoder> inner_;
  int channels_;
  ChannelMix mix_;
  PhaseCheck phase_{*inner_, mix_};
};

class Resampled : public AudioDecoder {
 public:
  Resampled(std::unique_ptr<AudioDecoder> inner, int rate_hz, ResamplerKind kind)
      : inner_(std::move(inner)),
        rate_hz_(rate_hz),
        resampler_(resampler_for(inner_->format().sample_rate_hz, rate_hz, kind)) {}

  AudioFormat format() const override {
    return AudioTarget{.sample_rate = rate_hz_}.applied_to(inner_->format());
  }

  Speakers speakers() const override { return inner_->speakers(); }

  void read(std::int64_t first, const Planar& out) override {
    const AudioFormat stored = inner_->format();
    const std::int64_t piece_frames =
        resampled_frames(kPieceSamples / stored.channels, stored.sample_rate_hz, rate_hz_);
    in_pieces(first, out, piece_frames, [&](std::int64_t piece_first, const Planar& piece) {
      thread_local PlanarBuffer buffer;
      const FrameRange needed = resampler_->input_for({piece_first, piece.frames});
      const Planar in = buffer.view(stored.channels, needed.count);
      const std::int64_t begin = std::max<std::int64_t>(0, -needed.first);
      const std::int64_t end = std::min(needed.count, stored.frames - needed.first);
      in.slice(0, begin).clear();
      inner_->read(needed.first + begin, in.slice(begin, end - begin));
      in.slice(end, needed.count - end).clear();
      resampler_->run(in, piece_first, piece);
    });
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    const FrameRange needed = resampler_->input_for({first, frames});
    const std::int64_t begin = std::max<std::int64_t>(0, needed.first);
    inner_->will_read(begin, std::min(needed.first + needed.count, inner_->format().frames) - begin);
  }

 private:
  std::unique_ptr<AudioDecoder> inner_;
  int rate_hz_;
  std::shared_ptr<const Resampler> resampler_;
};

}  // namespace

OptionTable options_of(AudioTarget& target) {
  return {{target.sample_rate, "sample_rate", "Resample audio to this rate", {1, kMaxSampleRateHz}},
          {target.channels, "channels", "Mix audio to so many channels", {1, kMaxChannels}},
          {target.resampler, "resampler", "Which resampler to use", {.choices = resampler_names()}}};
}

void AudioTarget::check() const {
  AudioTarget copy = *this;
  for (const Option& row : options_of(copy)) row.check();
}

AudioFormat AudioTarget::applied_to(const AudioFormat& stored) const {
  const int rate_hz = sample_rate.value_or(stored.sample_rate_hz);
  return {.frames = resampled_frames(stored.frames, stored.sample_rate_hz, rate_hz),
          .sample_rate_hz = rate_hz,
          .channels = channels.value_or(stored.channels)};
}

std::unique_ptr<AudioDecoder> converted(std::unique_ptr<AudioDecoder> stored, const AudioTarget& target) {
  const AudioFormat from = stored->format();
  const AudioFormat to = target.applied_to(from);
  // Resample on whichever side has fewer channels.
  std::unique_ptr<AudioDecoder> clip = std::move(stored);
  if (to.channels < from.channels) clip = std::make_unique<Remixed>(std::move(clip), to.channels);
  if (to.sample_rate_hz != from.sample_rate_hz) {
    clip = std::make_unique<Resampled>(std::move(clip), to.sample_rate_hz, target.resampler);
  }
  if (to.channels > from.channels) clip = std::make_unique<Remixed>(std::move(clip), to.channels);
  return clip;
}

}  // namespace shardwave
