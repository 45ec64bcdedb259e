#include "shardwave/dataio/columns/array_audio.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/audio/samples/speakers.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

class ArrayAudio : public AudioColumn {
 public:
  ArrayAudio(std::shared_ptr<const ArrayColumn> arrays, std::uint64_t rows, std::string file,
             const OpenOptions* options, Speakers speakers)
      : arrays_(std::move(arrays)), file_(std::move(file)), speakers_(speakers) {
    if (arrays_->summary().has_one_shape() && arrays_->unreadable().count == 0) {
      summary_ = sum_up_alike(rows);
    } else {
      summary_ = options == nullptr ? sum_up(rows) : indexed_summary(rows, *options);
    }
  }

  std::uint64_t identity() const override { return arrays_->identity(); }
  std::uint64_t stored_bytes() const override { return arrays_->stored_bytes(); }
  bool has_checksums() const override { return arrays_->has_checksums(); }
  const AudioSummary& summary() const override { return summary_; }
  CellEncoding stored_as() const override { return CellEncoding::kRaw; }
  AudioFormat format(std::uint64_t row) const override { return format_in(row, local_storage()); }
  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    return std::make_unique<Decoder>(*this, row, storage);
  }

 private:
  class Decoder : public AudioDecoder {
   public:
    Decoder(const ArrayAudio& column, std::uint64_t row, const Storage& storage)
        : column_(column), row_(row), storage_(storage), format_(column.format_in(row, storage)) {}

    AudioFormat format() const override { return format_; }
    Speakers speakers() const override { return speakers_in_mask(column_.speakers_, format_.channels); }

    void read(std::int64_t first, const Planar& out) override {
      const Array values =
          to_float32(column_.arrays_->read_stretch(row_, Stretch{1, first, out.frames}, storage_));
      const Planar in{values.values<float>().data(), out.channels, out.frames};
      for (int c = 0; c < out.channels; ++c) std::ranges::copy(in.channel(c), out.channel(c).begin());
      check_samples(out, first, column_.file_);
    }

    void will_read(std::int64_t first, std::int64_t frames) override {
      column_.arrays_->will_read_stretch(row_, Stretch{1, first, frames}, storage_);
    }

   private:
    const ArrayAudio& column_;
    std::uint64_t row_;
    const Storage& storage_;
    AudioFormat format_;
  };

  AudioSummary sum_up(std::uint64_t rows) const {
    const std::optional<DType> dtype = arrays_->summary().dtype;
    AudioSummary summary;
    for (std::uint64_t row = 0; row < rows; ++row) {
      try {
        summary.add(format_in(row, local_storage()), dtype ? name_of(*dtype) : "arrays");
      } catch (const DataError&) {
        summary.unreadable.add(row);
      }
    }
    return summary;
  }

  /// The first row stands for all.
  AudioSummary sum_up_alike(std::uint64_t rows) const {
    AudioSummary summary = sum_up(std::min<std::uint64_t>(rows, 1));
    summary.seconds *= static_cast<double>(rows);
    summary.unreadable.count *= rows;
    for (auto& entry : summary.sample_rates_hz) entry.second = rows;
    for (auto& entry : summary.channels) entry.second = rows;
    for (auto& entry : summary.codecs) entry.second = rows;
    return summary;
  }

  AudioSummary indexed_summary(std::uint64_t rows, const OpenOptions& options) const {
    const ArraySummary& form = arrays_->summary();
    const Json inputs{rows, form.shape.value(), form.rate.value().frames,
                      form.dtype ? name_of(*form.dtype) : "", arrays_->unreadable().count};
    const IndexPtr index = open_index({.source = file_,
                                       .kind = "array-audio-1 " + options.split,
                                       .inputs = checksum(to_text(inputs), arrays_->identity()),
                                       .is_current = [&](const Index&) { return !options.recheck; },
                                       .build = [&](IndexWriter&) { return Json{{"audio", sum_up(rows)}}; }},
                                      options);
    return index->summary().at("audio");
  }

  AudioFormat format_in(std::uint64_t row, const Storage& storage) const {
    const Shape shape = arrays_->shape(row, storage);
    const AudioFormat format{
        .frames = shape.at(1),
        .sample_rate_hz = static_cast<int>(arrays_->summary().rate.value_or(Rate{}).frames),
        .channels = static_cast<int>(std::min<std::int64_t>(shape[0], kMaxChannels + 1))};
    check_audio_format(format, file_);
    return format;
  }

  std::shared_ptr<const ArrayColumn> arrays_;
  std::string file_;
  Speakers speakers_;
  AudioSummary summary_;
};

}  // namespace

bool can_be_audio(const ArraySummary& arrays) {
  return arrays.shape && arrays.shape->size() == 2 && arrays.time_axis == 1 && arrays.rate &&
         arrays.rate->seconds == 1;
}

std::unique_ptr<AudioColumn> as_audio(std::shared_ptr<const ArrayColumn> arrays, std::uint64_t rows,
                                      std::string file, const OpenOptions* options, Speakers speakers) {
  return std::make_unique<ArrayAudio>(std::move(arrays), rows, std::move(file), options, speakers);
}

}  // namespace shardwave
