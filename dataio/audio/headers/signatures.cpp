#include "shardwave/dataio/audio/headers/signatures.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/sample_chunk.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

struct Signature {
  std::string_view bytes;
  std::string_view name;
  std::size_t offset = 0;
};

constexpr auto kFfmpegFormats = std::to_array<Signature>({{"ftyp", "MP4 or M4A", 4},
                                                          {"\x1A\x45\xDF\xA3", "WebM or Matroska"},
                                                          {"\x30\x26\xB2\x75", "WMA"},
                                                          {"\xFF\xF1", "AAC"},
                                                          {"\xFF\xF9", "AAC"},
                                                          {"\x0B\x77", "AC-3"},
                                                          {"#!AMR", "AMR"},
                                                          {"MAC ", "Monkey's Audio"},
                                                          {"wvpk", "WavPack"},
                                                          {"TTA1", "True Audio"},
                                                          {"Speex   ", "Speex", 28},
                                                          {"AVI ", "AVI", 8},
                                                          {"FLV\x01", "Flash Video"}});

constexpr auto kOtherFormats = std::to_array<Signature>(
    {{"WAVE", "WAV", 8}, {"FORM", "AIFF"}, {"OggS", "Ogg"}, {"caff", "CAF"}, {"NIST_1A", "NIST SPHERE"}});

std::optional<std::string_view> name_among(std::span<const Signature> signatures, std::string_view head) {
  for (const Signature& signature : signatures) {
    if (has_text_at(head, signature.offset, signature.bytes)) return signature.name;
  }
  return std::nullopt;
}

std::string head_of(const ByteSource& source) { return source.read_text(after_leading_tags(source), 256); }

}  // namespace

void refuse_known_impostors(const ByteSource& source) {
  const Place place{.file = source.name()};
  const std::string head = source.read_text(0, 1024);
  if (head.empty()) throw DataError(place, "is empty, so it is not audio", "remove or replace the file");
  if (head.starts_with("version https://git-lfs.")) {
    throw DataError(place, "is a Git LFS pointer, not audio", "fetch the real file with `git lfs pull`");
  }
  if (head.starts_with("NIST_1A") && head.find("embedded-") != std::string::npos) {
    const std::string_view method =
        head.find("embedded-shorten") != std::string::npos ? "shorten" : "embedded";
    throw DataError(place, fmt::format("is NIST SPHERE with {} compression, which is not supported", method),
                    "convert it with `sph2pipe -f wav FILE out.wav` or `ffmpeg -i FILE out.flac`");
  }
  const std::string start = lower_case(trimmed(std::string_view(head).substr(0, 32)));
  if (start.starts_with("#extm3u") || start.starts_with("ffconcat") || start.starts_with("[playlist]")) {
    throw DataError(place, "is a playlist, not audio", "name the audio files themselves");
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    throw DataError(place, "is a web page, not audio", "download the file again");
  }
}

std::string refuse_if_cut_short(const ByteSource& source) {
  const std::string head = source.read_text(0, 1024);
  std::uint64_t stated = 0;
  if (head.starts_with("FORM")) stated = big_endian_field(head, 4, 4);
  if (has_text_at(head, 8, "AVI ")) stated = little_endian_field(head, 4, 4);
  if (head.starts_with(".snd")) stated = big_endian_field(head, 8, 4);
  if (head.starts_with("riff")) stated = little_endian_field(head, 16, 8);
  if (head.starts_with("NIST_1A")) {
    const auto number = [&](std::string_view key) {
      const std::size_t at = head.find(key);
      std::uint32_t value = 0;
      if (at != std::string::npos) std::from_chars(&head[at + key.size()], &head[head.size()], value);
      return std::uint64_t{value};
    };
    stated = number("sample_count -i ") * number("channel_count -i ") * number("sample_n_bytes -i ");
  }
  if (stated <= source.size() || is_placeholder_size(stated)) return {};
  std::string finding = fmt::format("it holds {} of its {} bytes", source.size(), stated);
  constexpr std::uint64_t kFewBytes = 128;
  if (stated - source.size() > std::min(kFewBytes, source.size() / 4)) throw_truncated_audio(source, finding);
  return finding;
}

void refuse_unrecognised(const ByteSource& source) {
  const Place place{.file = source.name()};
  const std::string head = head_of(source);
  if (head.empty()) throw_truncated_audio(source, "nothing follows its ID3 tag");
  std::optional<std::string_view> name = name_among(kOtherFormats, head);
  if (!name) name = name_among(kFfmpegFormats, head);
  if (name) {
    throw DataError(place, fmt::format("starts like {}, but is damaged or holds an unsupported codec", *name),
                    fmt::format("replace it, or {}", kConvertRemedy));
  }
  throw DataError(place, "is not audio in a format that shardwave reads: it has no known header",
                  "remove the file, or convert it to WAV or FLAC");
}

std::optional<std::string_view> ffmpeg_format_name(const ByteSource& source) {
  const std::string head = head_of(source);
  constexpr std::size_t kTransportPacketBytes = 188;
  if (head.starts_with("G@") && has_text_at(head, kTransportPacketBytes, "G")) return "MPEG-TS";
  return name_among(kFfmpegFormats, head);
}

}  // namespace shardwave
