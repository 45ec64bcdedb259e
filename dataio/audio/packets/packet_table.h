#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A scan lists where each packet of a compressed stream lies and how many frames it gives, in two to four
// bytes a packet. A crop then needs neither the container's parser nor its seek table.
// Frames here count all that the codec puts out, the encoder's delay included.
namespace shardwave {

/// A run of a packet's bytes: in the file, or kept in the table if the container does not hold it verbatim.
struct PacketPiece {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::string_view kept;
};

/// What a fresh codec must be fed, before the packet that is wanted, to give that packet's true samples.
struct Preroll {
  std::int64_t frames = 0;
  /// And before those frames, packets that hold so many bytes besides `overhead_bytes` each.
  std::int64_t bytes = 0;
  std::int64_t overhead_bytes = 0;
};

/// For codecs that no Preroll brings into step. The frames from `frame` up to the next Restart always come
/// from a fresh codec that is given `state` and starts at `packet`, so every read of them is the same.
struct Restart {
  std::int64_t frame = 0;
  std::uint64_t packet = 0;
  std::uint64_t state = 0;
};

struct PacketStream {
  /// The frames before the clip's first.
  std::int64_t lead_frames = 0;
  Preroll preroll;
};

class PacketTableWriter {
 public:
  void add(std::span<const PacketPiece> pieces, std::int64_t frames);
  void add(const PacketPiece& whole, std::int64_t frames) { add({&whole, 1}, frames); }
  /// In the order of their frames. The first is at frame 0.
  void add_restart(const Restart& restart);

  std::uint64_t packets() const { return packets_; }
  std::int64_t frames() const { return frames_; }

  /// The table, with `setup` in it for the codec.
  std::string finish(const PacketStream& stream, std::string_view setup) const;

 private:
  std::string marks_;
  std::string restarts_;
  std::string entries_;
  std::uint64_t packets_ = 0;
  std::int64_t frames_ = 0;
  std::int64_t last_frames_ = 0;
  std::uint64_t last_end_ = 0;
};

/// A view of what PacketTableWriter made. One thread at a time.
class PacketTable {
 public:
  struct Packet {
    std::int64_t first_frame = 0;
    std::int64_t frames = 0;
    std::uint64_t bytes = 0;
    /// Valid until the next call to the table.
    std::span<const PacketPiece> pieces;
  };

  /// The frames from `first` up to `end` come from a codec that is given `state` and starts at `packet`.
  struct Run {
    std::uint64_t packet = 0;
    std::uint64_t state = 0;
    std::int64_t end = 0;
  };

  explicit PacketTable(std::string_view stored);

  std::string_view setup() const { return setup_; }
  std::int64_t lead_frames() const { return stream_.lead_frames; }

  Packet at(std::uint64_t packet);
  std::uint64_t packet_holding(std::int64_t frame);
  Run run_from(std::int64_t first);

 private:
  void unpack(std::uint64_t group);

  PacketStream stream_;
  std::uint64_t packets_ = 0;
  std::string_view setup_;
  std::string_view marks_;
  std::string_view restarts_;
  std::string_view entries_;

  std::optional<std::uint64_t> unpacked_group_;
  std::vector<Packet> unpacked_;
  std::vector<PacketPiece> pieces_;
};

}  // namespace shardwave
