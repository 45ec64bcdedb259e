#include "shardwave/dataio/audio/glance.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "shardwave/dataio/audio/codecs/mpeg_codec.h"
#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/signatures.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// Offsets and bytes that only audio has. Containers that may hold video alone are not among them.
constexpr auto kMarks = std::to_array<std::pair<std::size_t, std::string_view>>({{8, "WAVE"},
                                                                                 {8, "AIFF"},
                                                                                 {8, "AIFC"},
                                                                                 {0, "fLaC"},
                                                                                 {0, {"caff\0", 5}},
                                                                                 {0, {".snd\0", 5}},
                                                                                 {0, "riff.\x91"},
                                                                                 {28, "\x01vorbis"},
                                                                                 {28, "OpusHead"},
                                                                                 {29, "FLAC"}});

bool is_prose(std::string_view head) {
  const auto is_control = [](unsigned char c) { return c < ' ' && (c < '\t' || c > '\r'); };
  return std::ranges::none_of(head, is_control) && valid_utf8(head) == head;
}

/// One header could be chance.
bool starts_with_mpeg(std::string_view head) {
  const std::optional<MpegHeader> first = parse_mpeg_header(head);
  if (!first || first->unpadded_bytes == 0) return false;
  const std::uint64_t size = first->bytes();
  if (size + kMpegHeaderBytes > head.size()) return false;
  const std::optional<MpegHeader> second = parse_mpeg_header(head.substr(size));
  return second && second->continues(*first);
}

}  // namespace

bool looks_like_audio(const ByteSourcePtr& source) {
  const std::string head = source->read_text(0, 4096);
  if (head.starts_with("NIST_1A\n")) return true;
  if (is_prose(head)) return false;
  const auto is_marked = [&](const auto& mark) { return has_text_at(head, mark.first, mark.second); };
  if (std::ranges::any_of(kMarks, is_marked) || after_leading_tags(*source) > 0 || starts_with_mpeg(head))
    return true;
  if (ffmpeg_finds_audio(*source)) return true;
  // Rare formats, and MP3 after junk, are known only to their backends.
  for (const AudioBackend* backend : {&kMpegBackend, &kSndfileBackend, &kMpegPastJunkBackend}) {
    if (backend->scan(source)) return true;
  }
  if (head.starts_with("OggS") || has_text_at(head, 4, "ftyp") || head.starts_with("\x1A\x45\xDF\xA3"))
    refuse_unrecognised(*source);
  return false;
}

}  // namespace shardwave
