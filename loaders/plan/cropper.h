#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardwave/loaders/plan/batch_form.h"
#include "shardwave/loaders/rows/sampler.h"

namespace shardwave {

/// The part of a row that goes into a batch. It starts at the same time in all columns.
struct Crop {
  const OpenSource* source = nullptr;
  std::uint64_t row = 0;
  double speed = 1;
  double start_s = 0;
  /// Of the whole row, in the first column that is cropped. Unset if none is.
  std::optional<std::int64_t> row_frames;
  /// More than a frame of the row is left out.
  bool is_cut = false;
  /// For each of the form's columns. Of audio, as converted and at that speed.
  std::vector<FrameRange> frames;
};

/// Places and reads crops. Thread-safe.
class Cropper {
 public:
  /// Both outlive this object.
  Cropper(const LoaderSettings& settings, const BatchForm& form) : settings_(settings), form_(form) {}

  const BatchForm& form() const { return form_; }

  /// Each `redraw` from 1 gives another place in the row.
  Crop crop_of(const Pick& pick, const Bucket& bucket, const Storage& storage,
               std::uint64_t redraw = 0) const;

  /// `out` has the length of the crop in that column of the form.
  void read_audio(const Crop& crop, std::size_t column, const Storage& storage, const Planar& out) const;
  Array read_arrays(const Crop& crop, std::size_t column, const Storage& storage) const;
  /// The same as bytes of the form's type. False if that would take a copy, and then nothing was read.
  bool read_arrays_into(const Crop& crop, std::size_t column, const Storage& storage,
                        std::span<std::byte> out) const;

  /// Announces to `storage` the bytes that such a read takes.
  void will_read(const Crop& crop, std::size_t column, const Storage& storage) const;

 private:
  std::unique_ptr<AudioDecoder> open_audio(const Crop& crop, const ColumnForm& column,
                                           const Storage& storage) const;

  const LoaderSettings& settings_;
  const BatchForm& form_;
};

}  // namespace shardwave
