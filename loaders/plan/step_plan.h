#pragma once

#include <vector>

#include "shardwave/loaders/options/loader_reports.h"
#include "shardwave/loaders/plan/cropper.h"

namespace shardwave {

/// Says what the slots of a step will read, and reads no values itself. What it refers to outlives it.
struct StepPlanner {
  const LoaderSettings& settings;
  const BatchForm& form;
  const RowFields& fields;
  const Sampler& sampler;
  Cropper cropper{settings, form};

  /// The length that each of the form's columns has at a step, which is the same on all ranks. It looks up
  /// the lengths of other ranks' rows. Throws UsageError if it is too large.
  std::vector<std::int64_t> padded_frames(const Sampler::Step& step, const Storage& storage) const;

  /// These announce to `storage` the bytes that a slot and its partners, or any crop of a row, would read.
  void will_fill(const Sampler::Step& step, std::uint64_t slot, const Storage& storage) const;
  void will_read_row(std::size_t source, std::uint64_t row, const Storage& storage) const;
};

/// The length of the partners for one view of a slot: that of its crop, as the index has it.
std::int64_t partner_frames(const Cropper& cropper, const Sampler& sampler, const Sampler::Step& step,
                            std::uint64_t slot, int view, const Storage& storage);

/// What one rank draws at a step, or nothing if that is skipped. Without a `form`, all starts are NaN.
std::vector<PlannedCrop> planned_crops(const LoaderSettings& settings, const Sampler& sampler,
                                       const BatchForm* form, std::int64_t step);

}  // namespace shardwave
