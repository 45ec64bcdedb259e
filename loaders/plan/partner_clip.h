#pragma once

#include "shardwave/loaders/plan/cropper.h"

namespace shardwave {

/// The stretch of a row's audio that serves a transform as a partner.
class PartnerClip {
 public:
  /// `frames` are those of the crop that it goes with. Throws DataError for a row that is known to be bad.
  PartnerClip(const LoaderSettings& settings, const BatchForm& form, const Partner& partner, const Pick& pick,
              std::int64_t frames);

  double start_s() const;
  /// float32 (channels, frames).
  Array read(const Storage& storage) const;
  void will_read(const Storage& storage) const;

 private:
  const OpenSource& source_;
  const AudioColumn& audio_;
  std::uint64_t row_;
  AudioTarget target_;
  AudioFormat format_;
  FrameRange frames_;
};

}  // namespace shardwave
