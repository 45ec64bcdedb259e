#include "shardwave/loaders/batching/padded_frames.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// All ranks know the rows that indexing found bad, and so their substitutes.
std::optional<Crop> first_known_crop(Sampler::Candidates candidates, const Cropper& cropper,
                                     const Bucket& bucket, const Storage& storage) {
  while (const std::optional<Pick> pick = candidates.next()) {
    try {
      return cropper.crop_of(*pick, bucket, storage);
    } catch (const DataError&) {
      continue;  // The rank that has the slot reports it.
    }
  }
  return std::nullopt;
}

void check_padded_bytes(const ColumnForm& column, std::int64_t size, std::int64_t frames, const Crop& crop) {
  auto bytes = static_cast<double>(size_of(column.dtype));
  for (const std::int64_t length : column.batch_shape(size, frames)) bytes *= static_cast<double>(length);
  if (bytes <= kMaxArrayBytes) return;
  throw UsageError(
      {.file = crop.source->dataset.source(), .row = crop.row},
      fmt::format("is so long that its batch would pass the limit of {} GiB", kMaxArrayBytes >> 30U),
      fmt::format("leave it out with {}, or set {} in place of a batch size", option("max_seconds"),
                  option("global_batch_seconds")));
}

}  // namespace

std::vector<std::int64_t> padded_frames_at(const Sampler::Step& step, const LoaderSettings& settings,
                                           const BatchForm& form, const Sampler& sampler,
                                           const Storage& storage) {
  const Bucket& bucket = sampler.choices().buckets[step.bucket];
  std::vector<std::int64_t> frames;
  frames.reserve(form.columns.size());
  for (const ColumnForm& column : form.columns) frames.push_back(form.frames_for(column, bucket));
  if (!form.follows_batch()) return frames;

  const Cropper cropper(settings, form);
  const std::int64_t most_slots =
      (step.global_size + settings.ranks.world_size - 1) / settings.ranks.world_size;
  // Over staged shares, a node knows only its own rows.
  for (std::int64_t slot = 0; slot < step.global_size / settings.node.count; ++slot) {
    const std::optional<Crop> crop =
        first_known_crop({sampler, step, static_cast<std::uint64_t>(slot)}, cropper, bucket, storage);
    for (std::size_t i = 0; crop && i < frames.size(); ++i) {
      if (crop->frames[i].count <= frames[i]) continue;
      frames[i] = crop->frames[i].count;
      check_padded_bytes(form.columns[i], most_slots, frames[i], *crop);
    }
  }
  return frames;
}

}  // namespace shardwave
