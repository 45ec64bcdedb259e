#include "shardwave/dataio/columns/selected_channels.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "shardwave/dataio/columns/chosen_channels.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

struct Selection {
  std::vector<int> channels;
  std::string source;

  int count() const { return static_cast<int>(channels.size()); }
  int highest() const { return std::ranges::max(channels); }
  std::uint64_t identity(std::uint64_t of_all) const {
    return checksum(std::as_bytes(std::span(channels)), of_all);
  }

  template <class Fault>
  [[noreturn]] void refuse(std::int64_t present, std::optional<std::uint64_t> row) const {
    throw Fault(
        {.file = source, .row = row}, fmt::format("has no channel {}, but only {}", highest(), present),
        fmt::format("channels count from 0; change {}, or leave out such rows", option("select_channels")));
  }
};

class SelectedAudio : public AudioColumn {
 public:
  SelectedAudio(std::shared_ptr<const AudioColumn> all, Selection selection, std::uint64_t rows)
      : all_(std::move(all)), selection_(std::move(selection)), rows_(rows) {
    const std::map<int, std::uint64_t>& channels = all_->quick_summary().channels;
    // Where rows lack a channel, only all of them tell whether any has it.
    if (all_->is_scanned() || channels.empty() || channels.begin()->first <= selection_.highest()) totals();
  }

  std::uint64_t identity() const override { return selection_.identity(all_->identity()); }
  std::uint64_t listed_identity() const override { return selection_.identity(all_->listed_identity()); }
  std::uint64_t stored_bytes() const override { return all_->stored_bytes(); }
  bool is_scanned() const override { return all_->is_scanned(); }
  bool has_checksums() const override { return all_->has_checksums(); }
  const FileTable* files() const override { return all_->files(); }
  const AudioSummary& summary() const override { return totals(); }
  const AudioSummary& quick_summary() const override {
    if (is_scanned()) return totals();
    return quick_summary_.get([&] {
      AudioSummary some = all_->quick_summary();
      some.channels = {{selection_.count(), some.channels.begin()->second}};
      return some;
    });
  }
  CellEncoding stored_as() const override { return CellEncoding::kRaw; }

  AudioFormat format(std::uint64_t row) const override {
    AudioFormat format = all_->format(row);
    if (format.channels <= selection_.highest()) selection_.refuse<DataError>(format.channels, row);
    format.channels = selection_.count();
    return format;
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    check_row(row);
    // Two channels that the user selects are plain stereo.
    return with_chosen_channels(all_->open(row, storage), selection_.channels, /*fewest_speakers=*/3);
  }

 private:
  const AudioSummary& totals() const {
    return summary_.get([&] {
      AudioSummary summary = all_->summary();
      if (summary.channels.empty()) return summary;
      const int most = summary.channels.rbegin()->first;
      if (most <= selection_.highest()) selection_.refuse<UsageError>(most, std::nullopt);
      if (summary.channels.begin()->first <= selection_.highest()) summary.unreadable = count_unreadable();
      summary.channels = {{selection_.count(), rows_ - summary.unreadable.count}};
      return summary;
    });
  }

  RowTally count_unreadable() const {
    RowTally unreadable;
    for (std::uint64_t row = 0; row < rows_; ++row) {
      try {
        if (all_->format(row).channels <= selection_.highest()) unreadable.add(row);
      } catch (const DataError&) {
        unreadable.add(row);
      }
    }
    return unreadable;
  }

  std::shared_ptr<const AudioColumn> all_;
  Selection selection_;
  std::uint64_t rows_;
  Lazy<AudioSummary> summary_;
  Lazy<AudioSummary> quick_summary_;
};

class SelectedWaveforms : public ArrayColumn {
 public:
  SelectedWaveforms(std::shared_ptr<const ArrayColumn> all, Selection selection)
      : all_(std::move(all)), selection_(std::move(selection)), summary_(all_->summary()) {
    std::int64_t& channels = summary_.shape.value().front();
    if (channels >= 0 && channels <= selection_.highest())
      selection_.refuse<UsageError>(channels, std::nullopt);
    channels = selection_.count();
  }

  std::uint64_t identity() const override { return selection_.identity(all_->identity()); }
  std::uint64_t stored_bytes() const override { return all_->stored_bytes(); }
  bool has_checksums() const override { return all_->has_checksums(); }
  const FileTable* files() const override { return all_->files(); }
  RowTally unreadable() const override { return all_->unreadable(); }
  void check_row(std::uint64_t row) const override { all_->check_row(row); }
  const ArraySummary& summary() const override { return summary_; }

  Shape shape(std::uint64_t row, const Storage& storage) const override {
    return {selection_.count(), all_->shape(row, storage).at(1)};
  }
  Array read(std::uint64_t row, const Storage& storage) const override {
    return selected(all_->read(row, storage), row);
  }
  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    return is_in_time(stretch) ? selected(all_->read_stretch(row, stretch, storage), row)
                               : ArrayColumn::read_stretch(row, stretch, storage);
  }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    all_->will_read_stretch(row, is_in_time(stretch) ? stretch : StretchOrAll(), storage);
  }

 private:
  static bool is_in_time(const StretchOrAll& stretch) { return stretch && stretch->axis == 1; }

  Array selected(const Array& all, std::uint64_t row) const {
    const std::int64_t present = all.shape().front();
    if (present <= selection_.highest()) selection_.refuse<DataError>(present, row);
    const Array some(all.dtype(), {selection_.count(), all.shape().at(1)});
    const std::size_t size = all.bytes().size() / static_cast<std::size_t>(present);
    auto out = some.bytes().begin();
    for (const int channel : selection_.channels)
      out = std::ranges::copy(all.bytes().subspan(static_cast<std::size_t>(channel) * size, size), out).out;
    return some;
  }

  std::shared_ptr<const ArrayColumn> all_;
  Selection selection_;
  ArraySummary summary_;
};

/// Null if the column has no channels.
std::shared_ptr<const Column> with_selection(const std::shared_ptr<const Column>& all,
                                             const std::string& name, const Selection& selection,
                                             std::uint64_t rows) {
  if (std::shared_ptr<const AudioColumn> audio{all, all->as_audio()})
    return std::make_shared<SelectedAudio>(std::move(audio), selection, rows);
  std::shared_ptr<const ArrayColumn> arrays(all, all->as_arrays());
  if (!arrays || name != "waveform" || arrays->summary().shape.value_or(Shape()).size() != 2 ||
      arrays->summary().time_axis != 1)
    return nullptr;
  return std::make_shared<SelectedWaveforms>(std::move(arrays), selection);
}

}  // namespace

void select_channels(Table& table, const std::vector<int>& channels, const std::string& source) {
  if (channels.empty()) return;
  const Selection selection{channels, source};
  if (std::ranges::min(channels) < 0 || std::ssize(channels) > kMaxChannels)
    throw UsageError({}, option("select_channels") + " names a negative channel, or too many",
                     "count them from 0");
  const std::uint64_t rows = table.metas->rows();
  bool applies = false;
  for (LazyColumn& column : table.columns) {
    applies = applies || with_selection(column.open(), column.name, selection, rows) != nullptr;
    column.open = [open = std::move(column.open), name = column.name, selection, rows] {
      const std::shared_ptr<const Column> all = open();
      const std::shared_ptr<const Column> some = with_selection(all, name, selection, rows);
      return some ? some : all;
    };
  }
  if (!applies)
    throw UsageError({.file = source},
                     fmt::format("has no audio for {} to apply to", option("select_channels")),
                     "leave it out");
  // A copy of the files would have all channels.
  table.layout = {};
}

}  // namespace shardwave
