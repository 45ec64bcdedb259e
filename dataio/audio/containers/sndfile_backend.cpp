#include <fmt/core.h>
#include <sndfile.h>

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/containers/sndfile_speakers.h"
#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/headers/wav_chunks.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/deinterleave.h"
#include "shardwave/dataio/audio/samples/kept_samples.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// A libsndfile handle that reads from a ByteSource.
class SoundFile {
 public:
  explicit SoundFile(ByteSourcePtr source) : source_(std::move(source)) {
    SF_VIRTUAL_IO io{.get_filelen = length_of, .seek = seek_bytes, .read = read_bytes, .tell = position_of};
    file_.reset(sf_open_virtual(&io, SFM_READ, &info_, this));
    rethrow_read_fault();
  }
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  bool is_open() const { return file_ != nullptr; }
  const SF_INFO& info() const { return info_; }

  /// Empty if the file has none that libsndfile knows.
  std::vector<int> channel_map() const {
    // For these it sizes the map by the layout chunk, which may come first, and then reads past its end.
    const int container = info_.format & SF_FORMAT_TYPEMASK;
    if (container == SF_FORMAT_AIFF || container == SF_FORMAT_CAF) return {};
    std::vector<int> map(static_cast<std::size_t>(info_.channels));
    const auto bytes = static_cast<int>(map.size() * sizeof(int));
    if (sf_command(file_.get(), SFC_GET_CHANNEL_MAP_INFO, map.data(), bytes) != SF_TRUE) map.clear();
    return map;
  }

  bool seek(std::int64_t frame) {
    const bool arrived = sf_seek(file_.get(), frame, SEEK_SET) == frame;
    rethrow_read_fault();
    return arrived;
  }

  /// The next interleaved frames: at most `frames`, and none only at the end.
  std::span<const float> read(std::int64_t frames) {
    constexpr std::int64_t kBlockSamples = 1 << 14;
    block_.resize(kBlockSamples);
    const sf_count_t count =
        sf_readf_float(file_.get(), block_.data(), std::min(frames, kBlockSamples / info_.channels));
    rethrow_read_fault();
    return std::span(block_).first(static_cast<std::size_t>(std::max<sf_count_t>(count, 0) * info_.channels));
  }

 private:
  struct Close {
    void operator()(SNDFILE* file) const noexcept { sf_close(file); }
  };

  static SoundFile& self(void* user) { return *static_cast<SoundFile*>(user); }
  static sf_count_t length_of(void* user) { return static_cast<sf_count_t>(self(user).source_->size()); }
  static sf_count_t position_of(void* user) { return self(user).position_; }

  static sf_count_t seek_bytes(sf_count_t offset, int whence, void* user) {
    const sf_count_t origin =
        whence == SEEK_END ? length_of(user) : (whence == SEEK_CUR ? position_of(user) : 0);
    if (__builtin_add_overflow(origin, offset, &offset) || offset < 0) return -1;
    return self(user).position_ = offset;
  }

  static sf_count_t read_bytes(void* out, sf_count_t size, void* user) noexcept {
    SoundFile& file = self(user);
    size = std::min(size, length_of(user) - file.position_);
    if (size <= 0) return 0;
    try {
      file.source_->read(static_cast<std::uint64_t>(file.position_),
                         {static_cast<std::byte*>(out), static_cast<std::size_t>(size)});
    } catch (...) {  // Nothing may be thrown through C.
      file.read_fault_ = std::current_exception();
      return 0;
    }
    file.position_ += size;
    return size;
  }

  void rethrow_read_fault() {
    if (read_fault_) std::rethrow_exception(std::exchange(read_fault_, nullptr));
  }

  ByteSourcePtr source_;
  sf_count_t position_ = 0;
  std::exception_ptr read_fault_;
  SF_INFO info_{};
  std::vector<float> block_;
  std::unique_ptr<SNDFILE, Close> file_;
};

/// Plain samples, and codecs whose blocks stand alone. Any other is decoded from its start.
bool seeks_exactly(const SF_INFO& info) {
  const int codec = info.format & SF_FORMAT_SUBMASK;
  return (codec >= SF_FORMAT_PCM_S8 && codec <= SF_FORMAT_DOUBLE) ||
         (codec >= SF_FORMAT_ULAW && codec <= SF_FORMAT_MS_ADPCM) ||
         (codec >= SF_FORMAT_ALAC_16 && codec <= SF_FORMAT_ALAC_32);
}

/// FFmpeg can start GSM midway, puts the channels of ALAC in WAV's order, and follows the blocks of VOC.
bool ffmpeg_does_better(const SF_INFO& info) {
  const int codec = info.format & SF_FORMAT_SUBMASK;
  return codec == SF_FORMAT_GSM610 || (codec >= SF_FORMAT_ALAC_16 && codec <= SF_FORMAT_ALAC_32) ||
         (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_VOC;
}

/// libsndfile would hand these to mpg123, which complains on stderr of all that it cannot follow.
bool claims_to_be_mpeg(const ByteSource& source) {
  const std::string head = source.read_text(0, 3);
  if (head == "ID3") return big_endian_field(source.read_text(after_leading_tags(source), 1), 0, 1) == 0xFF;
  const std::optional<WavChunks> wav = find_wav_chunks(source);
  return big_endian_field(head, 0, 2) >= 0xFFE0 || (wav && wav->holds_mpeg());
}

std::string codec_of(const SF_INFO& info) {
  switch (info.format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8:
      return "pcm8";
    case SF_FORMAT_PCM_16:
      return "pcm16";
    case SF_FORMAT_PCM_24:
      return "pcm24";
    case SF_FORMAT_PCM_32:
      return "pcm32";
    case SF_FORMAT_FLOAT:
      return "float32";
    case SF_FORMAT_DOUBLE:
      return "float64";
    case SF_FORMAT_ULAW:
      return "pcm_mulaw";
    case SF_FORMAT_ALAW:
      return "pcm_alaw";
    default:
      SF_FORMAT_INFO described{.format = info.format & SF_FORMAT_SUBMASK};
      sf_command(nullptr, SFC_GET_FORMAT_INFO, &described, sizeof described);
      return described.name == nullptr ? "unknown" : lower_case(described.name);
  }
}

class SndfileDecoder : public AudioDecoder {
 public:
  SndfileDecoder(ByteSourcePtr source, const AudioFormat& format, std::string_view order)
      : source_(std::move(source)), format_(format), order_(order) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    if (!file_) restart();
    if (first != position_ && seeks_exactly(file_->info())) {
      if (file_->seek(first)) {
        position_ = first;
      } else {
        restart();
      }
    }
    if (first < position_) restart();
    while (position_ < first) next(first - position_);
    while (position_ < first + out.frames) {
      const std::int64_t done = position_ - first;
      const std::span<const float> samples = next(out.frames - done);
      copy_in_order(samples.data(), out.slice(done, position_ - first - done));
    }
    check_samples(out, first, source_->name());
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    // Only libsndfile knows where frames lie, but its formats spend the same bytes on each.
    constexpr std::uint64_t kHeaderBytes = 4096;
    const auto share = [&](std::int64_t count) {
      return static_cast<std::uint64_t>(static_cast<double>(count) / static_cast<double>(format_.frames) *
                                        static_cast<double>(source_->size()));
    };
    source_->will_read(0, kHeaderBytes);
    source_->will_read(share(first), share(frames) + kHeaderBytes);
  }

 private:
  void copy_in_order(const float* samples, const Planar& out) const {
    if (order_.empty()) {
      deinterleave(out, [=](std::int64_t i) { return samples[i]; });
      return;
    }
    deinterleave(out, [&](std::int64_t i) {
      const std::int64_t channel = i % out.channels;
      return samples[i - channel + order_[static_cast<std::size_t>(channel)]];
    });
  }

  void restart() {
    file_ = std::make_unique<SoundFile>(source_);
    position_ = 0;
    if (!file_->is_open() || file_->info().channels != format_.channels) fail();
  }

  std::span<const float> next(std::int64_t frames) {
    const std::span<const float> samples = file_->read(frames);
    if (samples.empty()) fail();
    position_ += std::ssize(samples) / format_.channels;
    return samples;
  }

  [[noreturn]] void fail() {
    file_.reset();
    throw DataError({.file = source_->name()},
                    fmt::format("cannot be decoded from frame {} of {} on", position_, format_.frames),
                    "it is damaged or cut short, so replace the file");
  }

  ByteSourcePtr source_;
  AudioFormat format_;
  /// As SndfileSpeakers::order.
  std::string_view order_;
  std::unique_ptr<SoundFile> file_;
  std::int64_t position_ = 0;
};

std::optional<BackendScan> scan_sndfile(const ByteSourcePtr& source) {
  if (claims_to_be_mpeg(*source)) return std::nullopt;
  auto file = std::make_unique<SoundFile>(source);
  if (!file->is_open()) return std::nullopt;
  const SF_INFO info = file->info();
  if (ffmpeg_does_better(info) && ffmpeg_is_usable()) return std::nullopt;
  std::int64_t frames = info.frames;
  // A stated length counts only if its last frame can be read.
  if (!seeks_exactly(info) || !file->seek(frames - 1) || file->read(1).empty()) {
    file = std::make_unique<SoundFile>(source);
    frames = 0;
    while (const std::int64_t samples = std::ssize(file->read(SF_COUNT_MAX)))
      frames += samples / info.channels;
  }
  const AudioFormat format{.frames = frames, .sample_rate_hz = info.samplerate, .channels = info.channels};
  SndfileSpeakers layout = sndfile_speakers(*source, file->channel_map(), info.channels);
  return BackendScan{.format = format,
                     .codec = codec_of(info),
                     .hints = std::move(layout.order),
                     .has_long_run_ups = !seeks_exactly(info) && format.seconds() > kLongestRunUpS,
                     .speakers = layout.speakers};
}

std::unique_ptr<AudioDecoder> open_sndfile(ByteSourcePtr source, const AudioFormat& format,
                                           std::string_view hints) {
  return std::make_unique<SndfileDecoder>(std::move(source), format, hints);
}

}  // namespace

const AudioBackend kSndfileBackend{.scan = scan_sndfile, .open = open_sndfile};

}  // namespace shardwave
