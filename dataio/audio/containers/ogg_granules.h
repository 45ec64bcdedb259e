#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardwave/dataio/audio/samples/splices.h"

namespace shardwave {

/// The granule positions of a stream's pages say how much of its first and last pages' output is padding, and
/// where nothing sounds between them.
class OggGranules {
 public:
  /// A page that ends with a packet of `packet_frames`, after which `frames_so_far` are decoded.
  void add_page(std::int64_t granule, std::int64_t frames_so_far, std::int64_t packet_frames,
                bool ends_stream);

  /// The granule position of the first frame: above 0 in a capture, and below 0 where frames are to be
  /// dropped.
  std::int64_t origin() const { return origin_.value_or(0); }

  /// `start_s` is when the link starts, if that may be before this stream.
  std::vector<Splice> splices(int sample_rate_hz, std::int64_t lead_frames, std::int64_t pre_skip_frames,
                              std::optional<double> start_s) const;
  std::int64_t trailing_frames(const std::vector<Splice>& splices) const;

 private:
  struct Page {
    /// At which its last packet starts.
    std::int64_t frame = 0;
    /// As origin(), if nothing were missing before it.
    std::int64_t origin = 0;
  };

  std::vector<Page> pages_;
  std::optional<std::int64_t> origin_;
  std::optional<std::int64_t> final_origin_;
  std::int64_t final_page_frames_ = 0;
  std::int64_t frames_ = 0;
  std::int64_t longest_packet_frames_ = 1;
};

}  // namespace shardwave
