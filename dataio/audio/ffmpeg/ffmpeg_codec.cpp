#include "shardwave/dataio/audio/ffmpeg/ffmpeg_codec.h"

#include <malloc.h>

#include <algorithm>
#include <span>
#include <type_traits>

#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/samples/deinterleave.h"
#include "shardwave/dataio/audio/samples/hints.h"
#include "shardwave/dataio/audio/samples/speakers.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// The codec's extra data follows it.
struct Setup {
  std::int64_t bit_rate = 0;
  std::uint64_t channel_mask = 0;
  AVCodecID codec = AV_CODEC_ID_NONE;
  std::uint32_t tag = 0;
  int sample_rate_hz = 0;
  int channels = 0;
  int block_bytes = 0;
  int coded_bits = 0;
  int raw_bits = 0;
  int delay_frames = 0;
};

const AVCodec* decoder_for(AVCodecID codec) {
  // With libopus, a stream gives the same samples in WebM as in Ogg. The integer decoders of MPEG audio
  // carry their rounding errors on for ever, so they cannot start midway.
  const AVCodec* preferred = nullptr;
  if (codec == AV_CODEC_ID_OPUS) preferred = ffmpeg().avcodec_find_decoder_by_name("libopus");
  if (codec == AV_CODEC_ID_MP1) preferred = ffmpeg().avcodec_find_decoder_by_name("mp1float");
  if (codec == AV_CODEC_ID_MP2) preferred = ffmpeg().avcodec_find_decoder_by_name("mp2float");
  return preferred != nullptr ? preferred : ffmpeg().avcodec_find_decoder(codec);
}

/// AAC codes noisy bands as "noise of this energy", and FFmpeg draws that noise from one generator that runs
/// through the whole file. It has no call to get or set the generator, so the word is found by its seed. If
/// a version of FFmpeg keeps it otherwise, a file's noise is as loud as in `ffmpeg`'s output but not the
/// same.
template <AVCodecID Codec>
std::uint32_t* find_noise_state(const AVCodecContext& fresh) {
  if (fresh.codec_id != Codec || fresh.priv_data == nullptr) return nullptr;
  auto* const words = static_cast<std::uint32_t*>(fresh.priv_data);
  static const std::optional<std::ptrdiff_t> index = [&]() -> std::optional<std::ptrdiff_t> {
    constexpr std::uint32_t kSeed = 0x1F2E3D4C;
    const std::span all(words, ::malloc_usable_size(words) / sizeof kSeed);
    if (std::ranges::count(all, kSeed) != 1) return std::nullopt;
    return std::ranges::find(all, kSeed) - all.begin();
  }();
  return index ? words + *index : nullptr;
}

template <class Sample>
float to_float(Sample sample) {
  if constexpr (std::is_floating_point_v<Sample>) return static_cast<float>(sample);
  if constexpr (std::is_unsigned_v<Sample>) return (static_cast<float>(sample) - 128) / 128;
  return static_cast<float>(sample) / static_cast<float>(std::uint64_t{1} << ((8 * sizeof sample) - 1));
}

template <class Sample>
bool copy_if_of(const AVFrame& frame, AVSampleFormat interleaved, AVSampleFormat planar, const Planar& out) {
  const auto plane = [&](int c) { return reinterpret_cast<const Sample*>(frame.extended_data[c]); };
  if (frame.format == interleaved) {
    deinterleave(out, [samples = plane(0)](std::int64_t i) { return to_float(samples[i]); });
  }
  for (int c = 0; c < out.channels && frame.format == planar; ++c) {
    std::transform(plane(c), plane(c) + out.frames, out.channel(c).begin(),
                   [](Sample sample) { return to_float(sample); });
  }
  return frame.format == interleaved || frame.format == planar;
}

bool copy_samples(const AVFrame& frame, const Planar& out) {
  return copy_if_of<float>(frame, AV_SAMPLE_FMT_FLT, AV_SAMPLE_FMT_FLTP, out) ||
         copy_if_of<std::int16_t>(frame, AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P, out) ||
         copy_if_of<std::int32_t>(frame, AV_SAMPLE_FMT_S32, AV_SAMPLE_FMT_S32P, out) ||
         copy_if_of<std::int64_t>(frame, AV_SAMPLE_FMT_S64, AV_SAMPLE_FMT_S64P, out) ||
         copy_if_of<std::uint8_t>(frame, AV_SAMPLE_FMT_U8, AV_SAMPLE_FMT_U8P, out) ||
         copy_if_of<double>(frame, AV_SAMPLE_FMT_DBL, AV_SAMPLE_FMT_DBLP, out);
}

}  // namespace

std::string ffmpeg_setup_of(const AVCodecParameters& parameters) {
  const AVChannelLayout& layout = parameters.ch_layout;
  std::string stored;
  store_hint(stored, Setup{.bit_rate = parameters.bit_rate,
                           .channel_mask = layout.order == AV_CHANNEL_ORDER_NATIVE ? layout.u.mask : 0,
                           .codec = parameters.codec_id,
                           .tag = parameters.codec_tag,
                           .sample_rate_hz = parameters.sample_rate,
                           .channels = layout.nb_channels,
                           .block_bytes = parameters.block_align,
                           .coded_bits = parameters.bits_per_coded_sample,
                           .raw_bits = parameters.bits_per_raw_sample,
                           .delay_frames = parameters.initial_padding});
  stored += text_of(
      std::as_bytes(std::span(parameters.extradata, static_cast<std::size_t>(parameters.extradata_size))));
  return stored;
}

FfmpegCodec::FfmpegCodec(std::string_view setup, std::uint64_t noise_state) {
  const QuietFfmpeg quiet;
  const auto stream = take_hint<Setup>(setup);
  const AVCodec* const decoder = decoder_for(stream.codec);
  if (decoder == nullptr) return;
  context_ = ffmpeg_owned(ffmpeg().avcodec_alloc_context3(decoder));
  AVCodecContext& context = *context_;
  context.bit_rate = stream.bit_rate;
  context.codec_tag = stream.tag;
  context.sample_rate = stream.sample_rate_hz;
  context.ch_layout.nb_channels = stream.channels;
  if (stream.channel_mask != 0) ffmpeg().av_channel_layout_from_mask(&context.ch_layout, stream.channel_mask);
  context.block_align = stream.block_bytes;
  context.bits_per_coded_sample = stream.coded_bits;
  context.bits_per_raw_sample = stream.raw_bits;
  context.delay = stream.delay_frames;
  if (!setup.empty()) {
    void* const extra = ffmpeg().av_mallocz(setup.size() + AV_INPUT_BUFFER_PADDING_SIZE);
    if (extra == nullptr) throw std::bad_alloc();
    context.extradata = static_cast<std::uint8_t*>(extra);
    context.extradata_size = static_cast<int>(setup.copy(static_cast<char*>(extra), setup.size()));
  }
  context.thread_count = 1;
  context.flags2 |= AV_CODEC_FLAG2_SKIP_MANUAL;
  // Else some decoders hide damage behind silence.
  context.err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  context.max_samples = kMaxAudioPacketBytes;
  if (stream.codec == AV_CODEC_ID_OPUS) context.request_sample_fmt = AV_SAMPLE_FMT_FLT;
  if (stream.codec == AV_CODEC_ID_AC3 || stream.codec == AV_CODEC_ID_EAC3) {
    ffmpeg().av_opt_set(context.priv_data, "cons_noisegen", "1", 0);  // Each packet seeds its own dither.
  }
  is_open_ = ffmpeg().avcodec_open2(&context, decoder, nullptr) >= 0;
  if (!is_open_) return;
  noise_state_ = find_noise_state<AV_CODEC_ID_AAC>(context);
  if (noise_state_ == nullptr) noise_state_ = find_noise_state<AV_CODEC_ID_AAC_LATM>(context);
  if (noise_state_ != nullptr && noise_state != 0) *noise_state_ = static_cast<std::uint32_t>(noise_state);
}

bool FfmpegCodec::send(std::string_view packet) {
  if (packet.empty()) return ffmpeg().avcodec_send_packet(context_.get(), nullptr) >= 0;
  // Decoders read a little past the end, so the packet is copied to padded memory.
  ffmpeg().av_packet_unref(packet_.get());
  if (ffmpeg().av_new_packet(packet_.get(), static_cast<int>(packet.size())) < 0) throw std::bad_alloc();
  packet.copy(reinterpret_cast<char*>(packet_->data), packet.size());
  return ffmpeg().avcodec_send_packet(context_.get(), packet_.get()) >= 0;
}

std::optional<Planar> FfmpegCodec::decode(std::string_view packet) {
  const QuietFfmpeg quiet;
  if (!is_open_ || !send(packet)) return std::nullopt;
  std::size_t received = 0;
  std::int64_t total = 0;
  for (;; ++received) {
    if (received == frames_.size()) frames_.push_back(ffmpeg_owned(ffmpeg().av_frame_alloc()));
    const int status = ffmpeg().avcodec_receive_frame(context_.get(), frames_[received].get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) break;
    total += frames_[received]->nb_samples;
    if (status < 0 || total * context_->ch_layout.nb_channels > context_->max_samples) return std::nullopt;
  }
  if (received == 0) return Planar{};

  sample_rate_hz_ = frames_.front()->sample_rate;
  const AVChannelLayout& layout = frames_.front()->ch_layout;
  speakers_ =
      layout.order == AV_CHANNEL_ORDER_NATIVE ? speakers_in_mask(layout.u.mask, layout.nb_channels) : 0;
  const Planar out = buffer_.view(layout.nb_channels, total);
  std::int64_t done = 0;
  for (const FfmpegPtr<AVFrame>& frame : std::span(frames_).first(received)) {
    if (frame->ch_layout.nb_channels != out.channels || frame->decode_error_flags != 0 ||
        !copy_samples(*frame, out.slice(done, frame->nb_samples))) {
      return std::nullopt;
    }
    done += frame->nb_samples;
    if (const AVFrameSideData* skip =
            ffmpeg().av_frame_get_side_data(frame.get(), AV_FRAME_DATA_SKIP_SAMPLES)) {
      const std::string_view fields(reinterpret_cast<const char*>(skip->data), skip->size);
      lead_frames_ += static_cast<std::int64_t>(little_endian_field(fields, 0, 4));
    }
  }
  return out;
}

}  // namespace shardwave
