#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/loaders/loader_options.h"

namespace shardwave {

/// One column as batches hold it. Thread-safe.
class CroppedColumn {
 public:
  struct Form {
    std::string name;
    const Column* stored = nullptr;
    DType dtype = DType::kFloat32;
    /// Of one crop.
    Shape shape;
    /// Unset if rows are taken whole.
    std::optional<Rate> rate;
    std::size_t time_axis = 0;
    /// Of a row's stored bytes, on average.
    double share_in_crop = 1;

    std::int64_t frames() const { return shape.empty() ? 1 : shape[time_axis]; }
  };

  explicit CroppedColumn(Form form) : form_(std::move(form)) {}
  virtual ~CroppedColumn() = default;

  const Form& form() const { return form_; }

  virtual std::int64_t frames_in(std::uint64_t row, const Storage& storage) const = 0;
  /// Fills `out`, which has the form's shape, with those frames and then zeros.
  virtual void read(std::uint64_t row, FrameRange frames, const Storage& storage,
                    std::span<std::byte> out) const = 0;
  virtual void will_read(std::uint64_t row, FrameRange frames, const Storage& storage) const = 0;

 private:
  Form form_;
};

struct CroppedColumns {
  std::vector<std::shared_ptr<const CroppedColumn>> columns;
  /// Both numbers are set if there is audio.
  AudioTarget audio;
  /// Where crops may start: the highest rate whose every frame begins where one of each column does.
  Rate grid;
};

/// `dataset` outlives the result. Throws UsageError for options that do not suit the columns.
CroppedColumns cropped_columns(const Dataset& dataset, const LoaderOptions& options);

}  // namespace shardwave
