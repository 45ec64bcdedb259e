#include "shardwave/dataio/audio/headers/sample_chunk.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "shardwave/dataio/audio/headers/read_window.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/samples/faults.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kFourGibibytes = std::uint64_t{1} << 32U;

/// Those that programs put after the samples.
constexpr auto kTrailingChunks = std::to_array<std::string_view>(
    {"LIST", "list", "id3 ", "ID3 ", "cue ", "smpl", "inst", "bext", "iXML", "axml", "_PMX", "JUNK",
     "junk", "PAD ", "PEAK", "levl", "acid", "cart", "fact", "DISP", "afsp", "MARK", "INST", "COMT",
     "NAME", "AUTH", "ANNO", "APPL", "COMM", "(c) ", "info", "free", "RIFF", "FORM"});

bool is_printable(char c) { return c >= ' ' && c <= '~'; }

bool has_known_name(std::string_view chunk) {
  return std::ranges::find(kTrailingChunks, chunk.substr(0, 4)) != kTrailingChunks.end();
}

/// Tells samples from whatever else follows the header.
class SampleMeasurer {
 public:
  SampleMeasurer(const ByteSource& source, const SampleChunk& chunk) : source_(source), chunk_(chunk) {}

  std::uint64_t measure() const {
    const std::uint64_t present = source_.size() - chunk_.offset;
    std::uint64_t stated = chunk_.stated_bytes;
    const bool is_open = stated == 0 || is_placeholder_size(stated);
    if (stated > present) {
      if (!is_open) refuse_if_cut(present);
      return end_of_samples() - chunk_.offset;
    }
    // A size of 32 bits wraps around at 4 GiB.
    if (!is_open) stated += (present - stated) / kFourGibibytes * kFourGibibytes;
    const std::uint64_t stated_end = chunk_.offset + stated;
    const std::uint64_t padded_end = chunk_.offset + chunk_.style.padded(stated);
    if (padded_end >= source_.size() || trailer_starts_at(padded_end) || trailer_starts_at(stated_end))
      return stated;
    const std::uint64_t end = end_of_samples();
    return is_open || end < stated_end || are_samples(stated_end, end) ? end - chunk_.offset : stated;
  }

 private:
  bool file_size_is_right() const {
    // Some programs count the first header in, or leave out the last byte of padding.
    const auto is_near = [&](std::uint64_t end) {
      return chunk_.stated_file_end + 1 >= end && chunk_.stated_file_end <= end + chunk_.style.header_bytes();
    };
    return is_near(source_.size()) || is_near(before_trailing_tags(source_));
  }

  void refuse_if_cut(std::uint64_t present) const {
    // The last block may be incomplete, and some programs count the header in.
    constexpr std::uint64_t kMaxHeaderBytes = 128;
    const std::uint64_t slack = std::max(chunk_.block_bytes, std::min(chunk_.offset, kMaxHeaderBytes));
    if (chunk_.stated_bytes - present <= slack || file_size_is_right()) return;
    throw_truncated_audio(source_,
                          fmt::format("it holds {} of its {} bytes of audio", present, chunk_.stated_bytes));
  }

  /// The size of the chunk or tag with which `head` starts, or 0 if none does that has at most `room`.
  std::uint64_t trailer_bytes(std::string_view head, std::uint64_t room) const {
    const ChunkStyle& style = chunk_.style;
    if (head.size() >= style.header_bytes() && std::ranges::all_of(head.substr(0, 4), is_printable) &&
        style.body_bytes(head) <= room - style.header_bytes()) {
      return style.header_bytes() + style.padded(style.body_bytes(head));
    }
    return tag_bytes(head) <= room ? tag_bytes(head) : 0;
  }

  bool trailer_starts_at(std::uint64_t offset) const {
    const std::string head = source_.read_text(offset, kTagHeadBytes);
    return has_known_name(head) || trailer_bytes(head, source_.size() - offset) > 0;
  }

  /// Before the earliest known chunk from which others lead exactly to the end of the file.
  std::uint64_t end_of_samples() const {
    // Files from pipes are common, and have no cover art after their samples.
    const std::uint64_t tail_bytes = is_placeholder_size(chunk_.stated_bytes) ? 8U << 10U : 1U << 20U;
    constexpr int kMaxChunks = 64;
    const std::uint64_t end = std::max(chunk_.offset, before_trailing_tags(source_));
    const std::uint64_t begin = end - std::min(end - chunk_.offset, tail_bytes);
    const std::string tail = source_.read_text(begin, end - begin);
    for (std::size_t at = 0; at < tail.size(); ++at) {
      std::string_view rest = std::string_view(tail).substr(at);
      if (trailer_bytes(rest, rest.size()) == 0 || !(has_known_name(rest) || rest.starts_with("ID3")))
        continue;
      for (int i = 0; i < kMaxChunks; ++i) {
        const std::uint64_t size = trailer_bytes(rest, rest.size());
        if (size >= rest.size()) return begin + at;
        rest.remove_prefix(size);
      }
    }
    return end;
  }

  bool is_padding(std::uint64_t begin, std::uint64_t end) const {
    ReadWindow window(source_);
    const char fill = window.view(begin, 1).front();
    for (std::uint64_t at = begin; at < end;) {
      const std::string_view bytes = window.from(at, 1).substr(0, end - at);
      if (const std::size_t other = bytes.find_first_not_of(fill); other != std::string_view::npos)
        return fill == '\0' && trailer_starts_at(at + other);
      at += bytes.size();
    }
    return true;
  }

  /// The mean step of the top byte from block to block: 64 for arbitrary bytes, and far less for most sound.
  double roughness(std::string_view blocks) const {
    double sum = 0;
    double count = 0;
    for (std::size_t at = chunk_.top_byte; at + chunk_.block_bytes < blocks.size();
         at += chunk_.block_bytes) {
      sum += std::abs(static_cast<std::int8_t>(blocks[at + chunk_.block_bytes] - blocks[at]));
      ++count;
    }
    return count > 0 ? sum / count : 0;
  }

  /// Whether the bytes between the stated end and the trailer go on with the sound.
  bool are_samples(std::uint64_t begin, std::uint64_t end) const {
    constexpr std::uint64_t kProbeBlocks = 512;
    constexpr std::uint64_t kFewBytes = 16;
    constexpr double kRough = 45;
    const std::uint64_t block = chunk_.block_bytes;
    if (end - begin < block) return false;
    // The size of the whole file vouches for them.
    if (file_size_is_right() && end - begin >= chunk_.stated_bytes) return true;
    if (end - begin < kFewBytes || is_padding(begin, end)) return false;
    begin -= (begin - chunk_.offset) % block;
    const std::string after = source_.read_text(begin, std::min(end - begin, kProbeBlocks * block));
    const std::uint64_t before_bytes = std::min(begin - chunk_.offset, kProbeBlocks * block);
    const std::string before = source_.read_text(begin - before_bytes, before_bytes);
    const auto is_text = [](std::string_view bytes) {
      return std::ranges::all_of(bytes, [](char c) { return is_printable(c) || (c >= '\t' && c <= '\r'); });
    };
    if (is_text(after) && !is_text(before)) return false;
    return end - begin >= chunk_.stated_bytes || roughness(after) < std::max(kRough, 2 * roughness(before));
  }

  const ByteSource& source_;
  const SampleChunk& chunk_;
};

}  // namespace

SampleExtent measure_samples(const ByteSource& source, const SampleChunk& chunk) {
  const std::uint64_t stated = chunk.stated_bytes;
  const std::uint64_t bytes = SampleMeasurer(source, chunk).measure();
  if (bytes == stated) {
    const std::string next = source.read_text(chunk.offset + chunk.style.padded(bytes), 4);
    return {bytes,
            next == "RIFF" || next == "FORM" ? "a second file is joined to its end, and is not read" : ""};
  }
  if (stated == 0 || is_placeholder_size(stated)) return {bytes, "its header does not state its length"};
  return {bytes, fmt::format("its header states {} bytes of audio, but it holds {}", stated, bytes)};
}

bool is_placeholder_size(std::uint64_t size) {
  constexpr std::uint64_t kHalf = kFourGibibytes / 2;
  constexpr std::uint64_t kNear = 17 << 20;
  return (size >= kHalf - kNear && size <= kHalf + 4096) ||
         (size >= kFourGibibytes - kNear && size < kFourGibibytes) || size >> 62U != 0;
}

}  // namespace shardwave
