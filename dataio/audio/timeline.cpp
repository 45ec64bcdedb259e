#include "shardwave/dataio/audio/timeline.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/audio/samples/hints.h"

namespace shardwave {
namespace {

/// Decoded frames that play without a break. A stored timeline is a list of these.
struct Passage {
  /// Where it plays.
  std::int64_t frame = 0;
  std::int64_t decoded_frame = 0;
  std::int64_t frames = 0;

  std::int64_t end() const { return frame + frames; }
  std::int64_t decoded_end() const { return decoded_frame + frames; }
};

class TimelineDecoder : public AudioDecoder {
 public:
  TimelineDecoder(std::unique_ptr<AudioDecoder> decoded, std::int64_t frames, std::string_view passages)
      : decoded_(std::move(decoded)), frames_(frames), passages_(passages) {}

  AudioFormat format() const override {
    AudioFormat format = decoded_->format();
    format.frames = frames_;
    return format;
  }

  void read(std::int64_t first, const Planar& out) override {
    const std::vector<Passage> passages = passages_in(first, out.frames);
    // Each read starts a fresh codec, so passages that only silence separates share one.
    for (auto begin = passages.begin(); begin != passages.end();) {
      auto end = begin + 1;
      while (end != passages.end() && end->decoded_frame == (end - 1)->decoded_end()) ++end;
      read_and_spread({begin, end}, out);
      begin = end;
    }
    std::int64_t done = 0;
    for (const Passage& passage : passages) {
      out.slice(done, passage.frame - done).clear();
      done = passage.end();
    }
    out.slice(done, out.frames - done).clear();
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    const std::vector<Passage> passages = passages_in(first, frames);
    if (passages.empty()) return;
    const std::int64_t begin = passages.front().decoded_frame;
    decoded_->will_read(begin, passages.back().decoded_end() - begin);
  }

 private:
  /// Cut to that range, and with their frames counted from its start.
  std::vector<Passage> passages_in(std::int64_t first, std::int64_t frames) const {
    std::vector<Passage> found;
    for (std::uint64_t i = last_not_after<Passage>(passages_, first); i < passages_.size() / sizeof(Passage);
         ++i) {
      const auto passage = record_at<Passage>(passages_, i);
      if (passage.frame >= first + frames) break;
      const std::int64_t begin = std::max(passage.frame, first);
      const std::int64_t end = std::min(passage.end(), first + frames);
      if (begin < end)
        found.push_back({begin - first, passage.decoded_frame + begin - passage.frame, end - begin});
    }
    return found;
  }

  void read_and_spread(std::span<const Passage> passages, const Planar& out) {
    const Passage& head = passages.front();
    const Planar packed = out.slice(head.frame, passages.back().decoded_end() - head.decoded_frame);
    decoded_->read(head.decoded_frame, packed);
    for (std::size_t i = passages.size(); i-- > 1;) {
      const Planar from = packed.slice(passages[i].decoded_frame - head.decoded_frame, passages[i].frames);
      const Planar to = out.slice(passages[i].frame, passages[i].frames);
      for (int c = 0; c < out.channels && to.data != from.data; ++c)
        std::ranges::copy_backward(from.channel(c), to.channel(c).end());
    }
  }

  std::unique_ptr<AudioDecoder> decoded_;
  std::int64_t frames_;
  std::string_view passages_;
};

void drop_last_frames(std::vector<Passage>& passages, std::int64_t frames) {
  const std::int64_t end = passages.back().end() - frames;
  while (passages.size() > 1 && passages.back().frame >= end) passages.pop_back();
  passages.back().frames = std::clamp<std::int64_t>(end - passages.back().frame, 0, passages.back().frames);
}

}  // namespace

Timeline lay_out_timeline(const ByteSource& source, const AudioFormat& decoded,
                          std::span<const Splice> splices) {
  constexpr std::int64_t kMostSilenceS = std::int64_t{24} * 60 * 60;
  std::vector<Passage> passages{{.frames = decoded.frames}};
  for (const Splice& splice : splices) {
    if (splice.frame >= decoded.frames) break;
    passages.back().frames = splice.frame - passages.back().decoded_frame;
    const std::int64_t frame = std::max<std::int64_t>(0, passages.back().end() + splice.shift);
    if (frame - splice.frame > kMostSilenceS * decoded.sample_rate_hz)
      throw_damaged_audio(source, "its timestamps leave gaps of more than 24 hours");
    if (splice.shift < 0) drop_last_frames(passages, -splice.shift);
    passages.push_back({frame, splice.frame, decoded.frames - splice.frame});
  }
  if (passages.size() == 1) return {.frames = decoded.frames};
  return {passages.back().end(), std::string(text_of(std::as_bytes(std::span(passages))))};
}

std::int64_t decoded_frames_of(std::string_view timeline) {
  return record_at<Passage>(timeline, (timeline.size() / sizeof(Passage)) - 1).decoded_end();
}

std::unique_ptr<AudioDecoder> on_timeline(std::unique_ptr<AudioDecoder> decoded, std::int64_t frames,
                                          std::string_view timeline) {
  return std::make_unique<TimelineDecoder>(std::move(decoded), frames, timeline);
}

}  // namespace shardwave
