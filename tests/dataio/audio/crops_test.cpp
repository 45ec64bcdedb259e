#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <string>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/random.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

constexpr int kSeconds = 16;

/// Bytes in memory that count what is read of them, and can be made to fail.
class WatchedSource : public ByteSource {
 public:
  explicit WatchedSource(std::string bytes) : inner_(in_memory("member", std::move(bytes))) {}
  const std::string& name() const override { return inner_->name(); }
  std::uint64_t size() const override { return inner_->size(); }

  mutable std::uint64_t bytes_read = 0;
  /// A read that covers this byte fails.
  std::optional<std::uint64_t> bad_byte;

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    if (bad_byte >= offset && bad_byte < offset + out.size()) throw IoError({}, "bad sector", "try again");
    bytes_read += out.size();
    inner_->read(offset, out);
  }

  ByteSourcePtr inner_;
};

/// Noise that swells and fades under a rising tone. Encoders switch windows and modes on it.
Clip music(int rate_hz, int channels) {
  Clip clip = noise({(kSeconds * rate_hz) + 37, rate_hz, channels}, 1);
  for (int c = 0; c < channels; ++c) {
    double time = 0;
    for (float& sample : clip.planar().channel(c)) {
      const double swell = std::fmod(time * 1.5, 1);
      const double tone = std::sin(2 * std::numbers::pi * (150 + (70 * c) + (40 * time)) * time);
      sample = static_cast<float>((0.2 * swell * swell * sample) + (0.3 * tone));
      time += 1.0 / rate_hz;
    }
  }
  return clip;
}

float largest_difference(const Clip& a, const Clip& b) {
  float largest = 0;
  for (std::size_t i = 0; i < a.samples.size(); ++i)
    largest = std::max(largest, std::abs(a.samples[i] - b.samples[i]));
  return largest;
}

struct Encoding {
  const char* name;
  const char* options;
  int rate_hz = 22050;
  int channels = 2;
  /// Between a crop and the full decode.
  float tolerance = 0;
  bool needs_ffmpeg = false;
};

class EveryCodec : public testing::TestWithParam<Encoding> {
 protected:
  void SetUp() override {
    const Encoding& encoding = GetParam();
    if (encoding.needs_ffmpeg && !ffmpeg_is_usable()) GTEST_SKIP() << "this build has no FFmpeg";
    const TempFolder folder;
    save_wav(folder / "in.wav", music(encoding.rate_hz, encoding.channels));
    const std::string command = fmt::format("cd '{}' && ffmpeg -nostdin -v error -i in.wav {} out",
                                            folder.path().native(), encoding.options);
    // NOLINTNEXTLINE(bugprone-command-processor): the command is this file's own.
    ASSERT_EQ(std::system(command.c_str()), 0) << command;
    bytes = read_file(folder / "out");
    source = std::make_shared<WatchedSource>(bytes);
    stored = scan_audio(source);
  }

  std::unique_ptr<AudioDecoder> open() const { return open_audio(source, AudioScan(stored)); }

  void expect_crops_to_be_slices() const {
    const auto decoder = open();
    const Clip whole = read_all(*decoder);
    const std::int64_t total = whole.format.frames;
    ASSERT_NEAR(whole.format.seconds(), kSeconds, 0.3);
    for (std::uint64_t i = 0; i < 24; ++i) {
      const RandomKey key = RandomKey(7).with(i);
      const auto frames = static_cast<std::int64_t>(i < 2 ? 1 : 1 + key.with("frames").below(6000));
      auto first = static_cast<std::int64_t>(key.below(static_cast<std::uint64_t>(total - frames)));
      if (i < 4) first = i % 2 == 0 ? 0 : total - frames;
      const Clip crop = read_clip(*decoder, first, frames);
      EXPECT_LE(largest_difference(crop, whole.slice(first, frames)), GetParam().tolerance) << "at " << first;
      EXPECT_TRUE(crop == read_clip(*open(), first, frames)) << "earlier reads changed the crop at " << first;
    }
  }

  void expect_late_crops_to_read_no_more() const {
    const AudioFormat format = AudioScan(stored).format;
    const auto bytes_for = [&](int first_second) {
      source->bytes_read = 0;
      for (int second = first_second; second < first_second + 4; ++second) {
        read_clip(*open(), std::int64_t{second} * format.sample_rate_hz, format.sample_rate_hz / 4);
      }
      return source->bytes_read / 4;
    };
    const std::uint64_t early = bytes_for(3);
    const std::uint64_t late = bytes_for(kSeconds - 4);
    EXPECT_LT(late, 2 * early);
    EXPECT_LT(late, bytes.size() / 4);
  }

  void expect_failed_reads_to_be_io_errors() const {
    const auto decoder = open();
    const Clip before = read_clip(*decoder, 100, 100);
    source->bad_byte = bytes.size() / 2;
    EXPECT_EQ(message_of<IoError>([&] { read_all(*decoder); }), "bad sector; try again");
    source->bad_byte.reset();
    EXPECT_TRUE(read_clip(*decoder, 100, 100) == before);
  }

  /// Never a crash, a hang or any other kind of error.
  void expect_damage_to_be_read_or_refused() const {
    for (std::uint64_t i = 0; i < 6; ++i) {
      const RandomKey key = RandomKey(11).with(i);
      std::string damaged = bytes.substr(0, 2000 + key.below(20000));
      for (std::uint64_t k = 0; k < 3; ++k) {
        damaged[key.with(k).below(i % 2 == 0 ? 200 : damaged.size())] = static_cast<char>(key.with(k).bits());
      }
      const ByteSourcePtr file = in_memory("damaged", damaged);
      EXPECT_NO_THROW(
          message_of<DataError>([&] { read_all(*open_audio(file, AudioScan(scan_audio(file)))); }));
    }
  }

  std::string bytes;
  std::shared_ptr<WatchedSource> source;
  std::string stored;
};

// One test, since encoding the file is most of the work.
TEST_P(EveryCodec, GivesExactCropsAtTheSameCostAnywhere) {
  expect_crops_to_be_slices();
  expect_late_crops_to_read_no_more();
  expect_failed_reads_to_be_io_errors();
  expect_damage_to_be_read_or_refused();
}

INSTANTIATE_TEST_SUITE_P(
    Audio, EveryCodec,
    testing::Values(
        Encoding{"Mp3", "-compression_level 9 -q:a 4 -f mp3", 44100, 2, 1e-6F},
        Encoding{"Mp3LowRate", "-compression_level 9 -b:a 32k -f mp3", 22050, 2, 1e-6F},
        Encoding{"Mp3InWav", "-compression_level 9 -c:a libmp3lame -f wav", 8000, 1, 1e-6F},
        Encoding{"Mp2", "-b:a 64k -f mp2", 22050, 2, 1e-6F}, Encoding{"Vorbis", "-c:a libvorbis -f ogg"},
        Encoding{"OpusMusic", "-compression_level 0 -b:a 96k -f opus", 48000, 2, 1e-5F},
        Encoding{"OpusSpeech", "-compression_level 0 -b:a 12k -application voip -f opus", 16000, 1},
        Encoding{"Flac", "-f flac"}, Encoding{"FlacInOgg", "-c:a flac -f ogg"}, Encoding{"Aiff", "-f aiff"},
        Encoding{"MuLaw", "-c:a pcm_mulaw -f wav", 8000, 1},
        Encoding{"ImaAdpcm", "-c:a adpcm_ima_wav -f wav"},
        Encoding{"ImaAdpcmInAiff", "-c:a adpcm_ima_qt -f aiff"}, Encoding{"MsAdpcm", "-c:a adpcm_ms -f wav"},
        Encoding{"Gsm", "-c:a gsm_ms -f wav", 8000, 1, 0, true},
        Encoding{"G722", "-c:a g722 -f wav", 16000, 1, 0, true},
        Encoding{"Aac", "-b:a 32k -f ipod", 22050, 1, 0, true},
        Encoding{"AacInTs", "-c:a aac -aac_coder fast -f mpegts", 16000, 1, 0, true},
        Encoding{"Mp2InTs", "-b:a 32k -f mpegts", 16000, 1, 0, true},
        Encoding{"Alac", "-c:a alac -f ipod", 22050, 2, 0, true},
        Encoding{"Ac3", "-f ac3", 32000, 2, 1e-6F, true},
        Encoding{"OpusInWebm", "-compression_level 0 -f webm", 48000, 1, 0, true},
        Encoding{"VorbisInWebm", "-c:a libvorbis -f webm", 16000, 1, 0, true}),
    [](const auto& encoding) { return encoding.param.name; });

}  // namespace
}  // namespace shardwave::test
