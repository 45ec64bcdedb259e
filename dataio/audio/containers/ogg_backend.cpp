#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/audio/containers/ogg_link.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/audio/samples/hints.h"

namespace shardwave {
namespace {

/// The hints are one of these and the link's own hints, for each link.
struct LinkHeader {
  std::int64_t frames = 0;
  std::uint64_t hint_bytes = 0;
};

class ChainDecoder : public AudioDecoder {
 public:
  ChainDecoder(ByteSourcePtr source, const AudioFormat& format, std::string_view hints)
      : source_(std::move(source)), format_(format), hints_(hints) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    for_each_link(first, out.frames, [&](AudioDecoder& link, auto skipped, auto done, auto frames) {
      link.read(skipped, out.slice(done, frames));
    });
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    for_each_link(first, frames,
                  [](AudioDecoder& link, auto skipped, auto, auto count) { link.will_read(skipped, count); });
  }

 private:
  template <class Visit>
  void for_each_link(std::int64_t first, std::int64_t count, const Visit& visit) const {
    std::string_view links = hints_;
    for (std::int64_t done = 0, link_first = 0; done < count;) {
      const auto link = take_hint<LinkHeader>(links);
      const std::string_view hints = take_hint_bytes(links, link.hint_bytes);
      const std::int64_t skipped = first + done - link_first;
      link_first += link.frames;
      if (skipped >= link.frames) continue;
      const std::int64_t frames = std::min(link.frames - skipped, count - done);
      visit(*open_ogg_link(source_, {link.frames, format_.sample_rate_hz, format_.channels}, hints), skipped,
            done, frames);
      done += frames;
    }
  }

  ByteSourcePtr source_;
  AudioFormat format_;
  std::string_view hints_;
};

std::optional<BackendScan> scan_ogg(const ByteSourcePtr& source) {
  std::optional<std::uint64_t> offset = after_leading_tags(*source);
  if (source->read_text(*offset, 4) != "OggS") return std::nullopt;
  std::optional<BackendScan> chain;
  while (offset) {
    const std::optional<OggLinkScan> link = scan_ogg_link(*source, *offset);
    if (!link && !chain) return std::nullopt;  // FFmpeg takes the other codecs.
    if (!link) throw_damaged_audio(*source, fmt::format("the stream from byte {} on has no audio", *offset));
    const AudioFormat& format = link->audio.format;
    if (!chain)
      chain = {.format = {0, format.sample_rate_hz, format.channels},
               .codec = link->audio.codec,
               .speakers = link->audio.speakers};
    check_same_format(*source, chain->format, format);
    for (const Splice& splice : link->audio.splices)
      chain->splices.push_back({chain->format.frames + std::min(splice.frame, format.frames), splice.shift});
    if (chain->blemish.empty()) chain->blemish = link->audio.blemish;
    chain->format.frames += format.frames;
    store_hint(chain->hints, LinkHeader{format.frames, link->audio.hints.size()});
    chain->hints += link->audio.hints;
    offset = link->next_link;
  }
  return chain;
}

std::unique_ptr<AudioDecoder> open_ogg(ByteSourcePtr source, const AudioFormat& format,
                                       std::string_view hints) {
  return std::make_unique<ChainDecoder>(std::move(source), format, hints);
}

}  // namespace

const AudioBackend kOggBackend{.scan = scan_ogg, .open = open_ogg};

}  // namespace shardwave
