#include "shardwave/dataio/audio/containers/ogg_granules.h"

#include <algorithm>

namespace shardwave {

void OggGranules::add_page(std::int64_t granule, std::int64_t frames_so_far, std::int64_t packet_frames,
                           bool ends_stream) {
  const std::int64_t origin = std::min<std::int64_t>(granule, std::int64_t{1} << 62) - frames_so_far;
  longest_packet_frames_ = std::max(longest_packet_frames_, packet_frames);
  if (ends_stream) {
    final_origin_ = origin;
    final_page_frames_ = frames_so_far - frames_;
  } else if (!origin_) {
    origin_ = origin;
  }
  frames_ = frames_so_far;
  // Nothing says where in a page a gap lies, but writers end a page with the first packet after a long one.
  if (!ends_stream || pages_.empty() || origin > pages_.back().origin)
    pages_.push_back({frames_so_far - packet_frames, origin});
}

std::vector<Splice> OggGranules::splices(int sample_rate_hz, std::int64_t lead_frames,
                                         std::int64_t pre_skip_frames, std::optional<double> start_s) const {
  if (pages_.empty()) return {};
  const auto time_s = [&](std::int64_t granule) {
    return static_cast<double>(granule - pre_skip_frames) / sample_rate_hz;
  };
  std::vector<Timestamp> timestamps;
  timestamps.reserve(pages_.size());
  for (const Page& page : pages_)
    timestamps.push_back({page.frame - lead_frames, time_s(page.origin + page.frame)});
  const double own_start_s = time_s(pages_.front().origin + lead_frames);
  return find_splices(timestamps, {.sample_rate_hz = sample_rate_hz,
                                   .tick_s = 1.0 / sample_rate_hz,
                                   .packet_frames = longest_packet_frames_,
                                   .start_s = std::min(own_start_s, start_s.value_or(own_start_s))});
}

std::int64_t OggGranules::trailing_frames(const std::vector<Splice>& splices) const {
  if (!final_origin_) return 0;
  // Without gaps, the first page has the last word, as it has for other decoders.
  const std::int64_t expected = splices.empty() || pages_.empty() ? origin() : pages_.back().origin;
  return std::clamp<std::int64_t>(expected - *final_origin_, 0, final_page_frames_);
}

}  // namespace shardwave
