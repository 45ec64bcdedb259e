#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/headers/read_window.h"
#include "shardwave/dataio/audio/packets/packet_table.h"

namespace shardwave {

struct OggPacket {
  std::string bytes;
  std::vector<PacketPiece> pieces;
  /// The stream's position after this packet, if it is the last that ends on its page.
  std::optional<std::int64_t> granule;
  bool ends_stream = false;
};

/// Gives the packets of one logical stream of an Ogg file (RFC 3533), with their places. Throws DataError for
/// pages that are missing or fail their checksum, and for a cut before the last page.
class OggReader {
 public:
  using Wanted = bool (*)(std::string_view first_packet);

  /// Takes the first stream that is `wanted` among those that begin at `offset`.
  OggReader(const ByteSource& source, std::uint64_t offset, Wanted wanted)
      : source_(source), offset_(offset), wanted_(wanted) {}

  /// Null at the end of the stream, or at once if none is wanted. Valid until the next call.
  const OggPacket* next();

  /// Captures of live streams jump from their headers to whichever page was on air.
  void allow_one_jump() { may_jump_ = true; }

  /// Reads ahead no further than headers usually reach.
  void expect_only_headers() { window_.read_ahead_to(offset_ + 8192); }

  /// After next() has given null: where the next link of a chained file begins.
  std::optional<std::uint64_t> next_link() const { return next_link_; }

  /// Whether the link has other streams too.
  bool is_multiplexed() const { return serials_.size() > 1; }
  /// As AudioScan::blemish, for the pages so far.
  std::string blemish() const;

 private:
  bool load_page();
  bool next_page_of_stream();
  void check_sequence();
  bool skip_stray_bytes();
  bool keep_whole_packets(std::size_t stated_bytes);

  const ByteSource& source_;
  ReadWindow window_{source_};
  /// Of the page after page_.
  std::uint64_t offset_;
  Wanted wanted_;
  std::optional<std::uint64_t> serial_;
  std::uint64_t sequence_ = 0;
  bool past_first_pages_ = false;
  bool ended_ = false;
  bool may_jump_ = false;
  bool dropping_packet_ = false;
  std::optional<std::uint64_t> next_link_;
  std::set<std::uint64_t> serials_;
  /// Of the pages so far that are past the headers.
  std::uint64_t audio_bytes_ = 0;
  std::uint64_t stray_bytes_ = 0;
  bool is_cut_ = false;

  std::string page_;
  std::string_view unread_lacing_;
  std::size_t unread_body_ = 0;
  OggPacket packet_;
};

/// Checks the pages of an Ogg file whose codec is left to FFmpeg, which would pass over damaged ones. Returns
/// their blemish, which is empty for other files too.
std::string check_ogg_pages(const ByteSource& source);

}  // namespace shardwave
