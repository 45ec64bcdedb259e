#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "shardwave/loaders/batching/cropper.h"
#include "shardwave/loaders/batching/row_fields.h"
#include "shardwave/loaders/pipeline/activities.h"
#include "shardwave/loaders/pipeline/batch_maker.h"
#include "shardwave/loaders/pipeline/buffer_pool.h"

namespace shardwave {

/// Makes one rank's batches: for each slot it picks a row, crops, augments and converts it, and takes another
/// if it is bad.
class BatchBuilder : public BatchMaker {
 public:
  /// All outlive this object.
  struct Parts {
    const LoaderSettings& settings;
    const BatchForm& form;
    const RowFields& fields;
    const Sampler& sampler;
    const Storage& storage;
    Activities& activities;
  };

  explicit BatchBuilder(const Parts& parts);

  Batch start(std::int64_t step) const override;
  void fill(const Batch& batch, std::int64_t place) const override;
  void finish(Batch& batch) const override;

  /// These announce to `storage` the bytes that a slot's crop, or any crop of a row, would read.
  void will_fill(const Sampler::Step& step, std::uint64_t slot, const Storage& storage) const;
  void will_read_row(std::size_t source, std::uint64_t row, const Storage& storage) const;

 private:
  /// What filling a place gives that no array can hold.
  struct Notes {
    std::vector<std::string> texts;
    std::vector<BadRow> bad_rows;
  };
  class Slot;

  void keep(std::int64_t step, std::int64_t place, Notes notes) const;

  Parts parts_;
  Cropper cropper_;
  /// These two are for each of the form's columns.
  std::vector<std::string> length_names_;
  std::vector<BufferPool> pools_;
  mutable std::mutex mutex_;
  /// Of the batches in the making, by step and place.
  mutable std::map<std::int64_t, std::vector<Notes>> notes_;
};

}  // namespace shardwave
