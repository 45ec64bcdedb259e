#include "shardwave/dataio/audio/packets/packet_table.h"

#include <algorithm>
#include <array>
#include <limits>

#include "shardwave/dataio/audio/samples/hints.h"

namespace shardwave {
namespace {

/// Entries give only what differs from the one before, starting afresh in each group.
constexpr std::uint64_t kGroupPackets = 32;

// An entry is a piece's size with these flags below it, then what the flags announce, in this order.
constexpr std::uint64_t kNewFrames = 1;
constexpr std::uint64_t kJump = 2;
constexpr std::uint64_t kKept = 4;
constexpr std::uint64_t kMorePieces = 8;
constexpr unsigned kFlagBits = 4;

struct Header {
  PacketStream stream;
  std::uint64_t packets = 0;
  std::uint64_t setup_bytes = 0;
  std::uint64_t mark_bytes = 0;
  std::uint64_t restart_bytes = 0;
};

/// Where a group starts.
struct Mark {
  std::int64_t frame = 0;
  std::uint64_t entry_offset = 0;
};

void store_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  out += static_cast<char>(value);
}

std::uint64_t take_varint(std::string_view& in) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = take_hint<std::uint8_t>(in);
    value |= (byte & 0x7FU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace

void PacketTableWriter::add(std::span<const PacketPiece> pieces, std::int64_t frames) {
  if (packets_++ % kGroupPackets == 0) {
    store_hint(marks_, Mark{frames_, entries_.size()});
    last_frames_ = 0;
    last_end_ = 0;
  }
  for (const PacketPiece& piece : pieces) {
    std::uint64_t flags = &piece == &pieces.back() ? 0 : kMorePieces;
    if (frames != last_frames_) flags |= kNewFrames;
    if (!piece.kept.empty()) flags |= kKept;
    if (piece.kept.empty() && piece.offset != last_end_) flags |= kJump;
    store_varint(entries_, piece.size << kFlagBits | flags);
    if ((flags & kNewFrames) != 0) store_varint(entries_, static_cast<std::uint64_t>(frames));
    if ((flags & kJump) != 0) store_varint(entries_, piece.offset - last_end_);  // Wraps if it goes back.
    entries_ += piece.kept;
    if (piece.kept.empty()) last_end_ = piece.offset + piece.size;
    last_frames_ = frames;
  }
  frames_ += frames;
}

void PacketTableWriter::add_restart(const Restart& restart) { store_hint(restarts_, restart); }

std::string PacketTableWriter::finish(const PacketStream& stream, std::string_view setup) const {
  std::string stored;
  store_hint(stored, Header{stream, packets_, setup.size(), marks_.size(), restarts_.size()});
  return stored.append(setup).append(marks_).append(restarts_).append(entries_);
}

PacketTable::PacketTable(std::string_view stored) {
  const auto header = take_hint<Header>(stored);
  stream_ = header.stream;
  packets_ = header.packets;
  setup_ = take_hint_bytes(stored, header.setup_bytes);
  marks_ = take_hint_bytes(stored, header.mark_bytes);
  restarts_ = take_hint_bytes(stored, header.restart_bytes);
  entries_ = stored;
}

void PacketTable::unpack(std::uint64_t group) {
  const auto mark = record_at<Mark>(marks_, group);
  std::string_view entries = entries_.substr(mark.entry_offset);
  unpacked_group_.reset();
  unpacked_.resize(std::min(kGroupPackets, packets_ - (group * kGroupPackets)));
  pieces_.clear();
  std::array<std::size_t, kGroupPackets + 1> piece_bounds{};
  std::int64_t first_frame = mark.frame;
  std::int64_t frames = 0;
  std::uint64_t end = 0;
  for (std::size_t i = 0; i < unpacked_.size(); ++i) {
    std::uint64_t bytes = 0;
    for (std::uint64_t entry = kMorePieces; (entry & kMorePieces) != 0;) {
      entry = take_varint(entries);
      if ((entry & kNewFrames) != 0) frames = static_cast<std::int64_t>(take_varint(entries));
      if ((entry & kJump) != 0) end += take_varint(entries);
      PacketPiece& piece = pieces_.emplace_back(PacketPiece{.offset = end, .size = entry >> kFlagBits});
      if ((entry & kKept) != 0) piece.kept = take_hint_bytes(entries, piece.size);
      if (piece.kept.empty()) end += piece.size;
      bytes += piece.size;
    }
    unpacked_[i] = {.first_frame = first_frame, .frames = frames, .bytes = bytes};
    piece_bounds[i + 1] = pieces_.size();
    first_frame += frames;
  }
  for (std::size_t i = 0; i < unpacked_.size(); ++i) {
    unpacked_[i].pieces = std::span(pieces_).subspan(piece_bounds[i], piece_bounds[i + 1] - piece_bounds[i]);
  }
  unpacked_group_ = group;
}

PacketTable::Packet PacketTable::at(std::uint64_t packet) {
  if (unpacked_group_ != packet / kGroupPackets) unpack(packet / kGroupPackets);
  return unpacked_.at(packet % kGroupPackets);
}

std::uint64_t PacketTable::packet_holding(std::int64_t frame) {
  std::uint64_t packet = last_not_after<Mark>(marks_, frame) * kGroupPackets;
  while (at(packet).first_frame + at(packet).frames <= frame) ++packet;
  return packet;
}

PacketTable::Run PacketTable::run_from(std::int64_t first) {
  constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();
  if (!restarts_.empty()) {
    const std::uint64_t index = last_not_after<Restart>(restarts_, first);
    const auto restart = record_at<Restart>(restarts_, index);
    const bool is_last = (index + 1) * sizeof restart == restarts_.size();
    return {restart.packet, restart.state, is_last ? kNoEnd : record_at<Restart>(restarts_, index + 1).frame};
  }
  const Preroll& preroll = stream_.preroll;
  std::uint64_t packet = packet_holding(first);
  for (std::int64_t left = preroll.frames; left > 0 && packet > 0;) left -= at(--packet).frames;
  for (std::int64_t left = preroll.bytes; left > 0 && packet > 0;) {
    left -= std::max<std::int64_t>(1, static_cast<std::int64_t>(at(--packet).bytes) - preroll.overhead_bytes);
  }
  return {.packet = packet, .end = kNoEnd};
}

}  // namespace shardwave
