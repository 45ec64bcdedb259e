#include "support/clips.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/io/file.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

class ClipDecoder : public AudioDecoder {
 public:
  explicit ClipDecoder(Clip clip) : clip_(std::move(clip)) {}
  AudioFormat format() const override { return clip_.format; }

  void read(std::int64_t first, const Planar& out) override {
    if (first < 0 || first + out.frames > clip_.format.frames)
      throw std::out_of_range("read outside the clip");
    for (int c = 0; c < out.channels; ++c) {
      std::ranges::copy(clip_.planar().slice(first, out.frames).channel(c), out.channel(c).begin());
    }
  }

  void will_read(std::int64_t /*first*/, std::int64_t /*frames*/) override {}

 private:
  Clip clip_;
};

}  // namespace

Clip Clip::slice(std::int64_t first, std::int64_t frames) const {
  Clip part{{frames, format.sample_rate_hz, format.channels}};
  for (int c = 0; c < format.channels; ++c) {
    std::copy_n(samples.begin() + (c * format.frames) + first, std::min(frames, format.frames - first),
                part.planar().channel(c).begin());
  }
  return part;
}

Clip noise(const AudioFormat& format, std::uint64_t seed) {
  Clip clip{format};
  const RandomKey key(seed);
  for (std::size_t i = 0; i < clip.samples.size(); ++i) {
    clip.samples[i] = (static_cast<float>(key.with(i).below(1U << 14U)) - 0x1p13F) * 0x1p-15F;
  }
  return clip;
}

std::unique_ptr<AudioDecoder> decoder_of(Clip clip) { return std::make_unique<ClipDecoder>(std::move(clip)); }

Clip read_clip(AudioDecoder& decoder, std::int64_t first, std::int64_t frames) {
  Clip clip{{frames, decoder.format().sample_rate_hz, decoder.format().channels}};
  decoder.read(first, clip.planar());
  return clip;
}

Clip read_all(AudioDecoder& decoder) { return read_clip(decoder, 0, decoder.format().frames); }

void save_wav(const std::filesystem::path& path, Clip clip, PcmEncoding encoding) {
  make_folders(path.parent_path());
  write_file(path, encode_wav(clip.planar(), clip.format.sample_rate_hz, encoding));
}

std::vector<Clip> save_noise_folder(const std::filesystem::path& folder, int count, AudioFormat first,
                                    std::int64_t growth) {
  std::vector<Clip> clips;
  for (int i = 0; i < count; ++i, first.frames += growth) {
    save_wav(folder / fmt::format("{:04}.wav", i), clips.emplace_back(noise(first, clips.size())));
  }
  return clips;
}

}  // namespace shardwave::test
