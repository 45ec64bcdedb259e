#include "shardwave/dataio/formats/lhotse/track_mix.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardwave {
namespace {

class TrackMix : public AudioDecoder {
 public:
  TrackMix(std::vector<MixedTrack> tracks, std::size_t reference, const AudioFormat& format)
      : tracks_(std::move(tracks)), reference_(reference), format_(format) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    out.clear();
    for (MixedTrack& track : tracks_) {
      const auto [from, count] = overlap(track, first, out.frames);
      if (count <= 0) continue;
      if (track.snr_db) track.gain *= gain_for(*track.clip, *track.snr_db);
      track.snr_db.reset();
      const Planar own = buffer_.view(track.clip->format().channels, count);
      track.clip->read(from - track.start_frame, own);
      const Planar target = out.slice(from - first, count);
      const auto gain = static_cast<float>(track.gain);
      for (int c = 0; c < (track.first_channel ? own.channels : out.channels); ++c) {
        const std::span<float> sum = target.channel(track.first_channel.value_or(0) + c);
        std::ranges::transform(sum, own.channel(c % own.channels), sum.begin(),
                               [gain](float so_far, float sample) { return so_far + (gain * sample); });
      }
    }
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    bool needs_reference = false;
    for (const MixedTrack& track : tracks_) {
      const auto [from, count] = overlap(track, first, frames);
      if (count <= 0) continue;
      needs_reference = needs_reference || track.snr_db.has_value();
      track.clip->will_read(track.snr_db ? 0 : from - track.start_frame,
                            track.snr_db ? track.clip->format().frames : count);
    }
    if (needs_reference) tracks_[reference_].clip->will_read(0, tracks_[reference_].clip->format().frames);
  }

 private:
  /// The first frame in the mix, and the count.
  static std::pair<std::int64_t, std::int64_t> overlap(const MixedTrack& track, std::int64_t first,
                                                       std::int64_t frames) {
    const std::int64_t from = std::max(first, track.start_frame);
    const std::int64_t end = std::min(first + frames, track.start_frame + track.clip->format().frames);
    return {from, track.gain == 0 ? 0 : end - from};
  }

  double mean_power(AudioDecoder& clip) {
    constexpr std::int64_t kBlockFrames = 1 << 16;
    const AudioFormat whole = clip.format();
    double sum = 0;
    for (std::int64_t first = 0; first < whole.frames; first += kBlockFrames) {
      const Planar block = buffer_.view(whole.channels, std::min(kBlockFrames, whole.frames - first));
      clip.read(first, block);
      for (int c = 0; c < block.channels; ++c) {
        for (const double sample : block.channel(c)) sum += sample * sample;
      }
    }
    return sum == 0 ? 0 : sum / static_cast<double>(whole.frames) / whole.channels;
  }

  /// Where either is silent, no gain gives the ratio, and Lhotse applies none.
  double gain_for(AudioDecoder& clip, double snr_db) {
    const double wanted = reference_power_ ? *reference_power_
                                           : reference_power_.emplace(mean_power(*tracks_[reference_].clip));
    const double power = mean_power(clip);
    return wanted > 0 && power > 0 ? std::sqrt(wanted * std::pow(10, -snr_db / 10) / power) : 1;
  }

  std::vector<MixedTrack> tracks_;
  std::size_t reference_;
  AudioFormat format_;
  std::optional<double> reference_power_;
  PlanarBuffer buffer_;
};

}  // namespace

std::unique_ptr<AudioDecoder> mix_of(std::vector<MixedTrack> tracks, std::size_t reference,
                                     const AudioFormat& format) {
  // Lhotse leaves the first track as it is if it is the reference itself.
  if (reference == 0 && !tracks.empty()) tracks.front().snr_db.reset();
  return std::make_unique<TrackMix>(std::move(tracks), reference, format);
}

}  // namespace shardwave
