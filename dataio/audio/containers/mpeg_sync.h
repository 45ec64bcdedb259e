#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/dataio/audio/codecs/mpeg_codec.h"
#include "shardwave/dataio/audio/headers/read_window.h"

namespace shardwave {

/// Tells the packets of MPEG audio from other bytes. Any two bytes in a few thousand look like a header, so
/// one is believed only for the company that it keeps.
class MpegSync {
 public:
  static constexpr int kShortChain = 3;
  static constexpr int kLongChain = 6;

  /// The audio ends before `end`.
  MpegSync(const ByteSource& source, std::uint64_t end) : window_(source), end_(end) {}

  ReadWindow& window() { return window_; }
  std::uint64_t end() const { return end_; }
  /// As make_mpeg_codec() takes it.
  std::uint64_t free_bytes() const { return free_bytes_; }

  /// In the free format, the size of packets is the distance from the header at `offset` to the next.
  void measure_free_format(std::uint64_t offset);

  std::optional<MpegHeader> header_at(std::uint64_t offset);
  bool tag_starts_at(std::uint64_t offset);
  std::uint64_t after_tags_and_padding(std::uint64_t offset);

  /// Whether so many packets of one stream lie end to end from `offset`. A short chain may end with the
  /// audio.
  bool chain_starts_at(std::uint64_t offset, int packets);
  /// The first long chain of any stream that starts in that range.
  std::optional<std::uint64_t> find_chain(std::uint64_t begin, std::uint64_t limit);
  /// The first short chain of `stream` that does.
  std::optional<std::uint64_t> find_chain_of(const MpegHeader& stream, std::uint64_t begin,
                                             std::uint64_t limit);
  /// The packet that follows `last` after the stray bytes at `begin`, be it alone among more of them.
  std::optional<std::uint64_t> find_next_packet(const MpegHeader& last, std::uint64_t begin,
                                                std::uint64_t limit);

 private:
  template <class Accept>
  std::optional<std::uint64_t> find_header(std::uint64_t begin, std::uint64_t limit, const Accept& accept);

  ReadWindow window_;
  std::uint64_t end_;
  std::uint64_t free_bytes_ = 0;
};

}  // namespace shardwave
