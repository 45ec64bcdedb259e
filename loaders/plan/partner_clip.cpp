#include "shardwave/loaders/plan/partner_clip.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/columns/naming_file.h"

namespace shardwave {
namespace {

const AudioColumn& partner_audio_in(const OpenSource& source, const std::string& name) {
  for (const UsedColumn& column : source.columns) {
    if (column.audio && (name.empty() || column.name == name)) return *column.audio;
  }
  throw UsageError({.file = source.dataset.source()},
                   fmt::format("has no audio column '{}' in use for a transform's partner", name),
                   "name one of the " + option("columns"));
}

}  // namespace

PartnerClip::PartnerClip(const LoaderSettings& settings, const BatchForm& form, const Partner& partner,
                         const Pick& pick, std::int64_t frames)
    : source_(settings.source(pick.source)),
      audio_(partner_audio_in(source_, partner.column)),
      row_(pick.row),
      target_{form.audio.sample_rate, partner.opening_s ? std::nullopt : form.audio.channels,
              form.audio.resampler},
      format_(target_.applied_to(audio_.format(row_))) {
  if (partner.opening_s)
    frames = std::llround(std::min(*partner.opening_s, format_.seconds()) * format_.sample_rate_hz);
  frames_.count = std::clamp<std::int64_t>(frames, 1, format_.frames);
  frames_.first = partner.opening_s ? 0 : start_up_to(format_.frames - frames_.count, pick.key);
}

double PartnerClip::start_s() const { return static_cast<double>(frames_.first) / format_.sample_rate_hz; }

Array PartnerClip::read(const Storage& storage) const {
  Array samples(DType::kFloat32, {format_.channels, frames_.count});
  naming_file(audio_, row_, source_.dataset.source(), [&] {
    converted(audio_.open(row_, storage), target_)
        ->read(frames_.first, {samples.values<float>().data(), format_.channels, frames_.count});
  });
  return samples;
}

void PartnerClip::will_read(const Storage& storage) const {
  converted(audio_.open(row_, storage), target_)->will_read(frames_.first, frames_.count);
}

}  // namespace shardwave
