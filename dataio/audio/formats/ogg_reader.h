#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/formats/read_window.h"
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
/// pages that are cut short, missing or fail their checksum.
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

 private:
  bool load_page();
  bool next_page_of_stream();
  void check_sequence();
  void check_rest_is_not_ogg();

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

  std::string page_;
  std::string_view unread_lacing_;
  std::size_t unread_body_ = 0;
  OggPacket packet_;
};

}  // namespace shardwave
