#include "shardwave/dataio/formats/hdf5/trace_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/array_table.h"
#include "shardwave/dataio/formats/hdf5/stacked_column.h"
#include "shardwave/dataio/formats/hdf5/trace_name.h"
#include "shardwave/dataio/metas/derived_metas.h"

namespace shardwave {
namespace {

RowTally tally_in(const Json& pair) { return {.count = pair.at(0), .first = pair.at(1)}; }

/// `trace` has a channel for each letter of `stored`. Those of `wanted` that it lacks are zeros.
Array with_components(const Array& trace, std::string_view stored, std::string_view wanted) {
  Array full(trace.dtype(), {std::ssize(wanted), trace.shape()[1]});
  const std::size_t channel_bytes = trace.bytes().size() / stored.size();
  for (std::size_t channel = 0; channel < wanted.size(); ++channel) {
    const std::span<std::byte> out = full.bytes().subspan(channel * channel_bytes, channel_bytes);
    if (const std::size_t from = stored.find(wanted[channel]); from != std::string_view::npos) {
      std::ranges::copy(trace.bytes().subspan(from * channel_bytes, channel_bytes), out.begin());
    } else {
      std::ranges::fill(out, std::byte{});
    }
  }
  return full;
}

/// The traces of one file.
struct TraceFile {
  TraceFile(const Traces& traces, const OpenOptions& options)
      : index(index_traces(traces, options)),
        table(index),
        channels_last(noted("channels_last")),
        components(noted("components")) {}

  const Json& noted(const char* name) const { return index.index->summary().at(name); }
  std::string_view text(TextRef ref) const { return ref.in(index.index->records<char>("text")); }
  const TraceRecord& record(std::uint64_t row) const {
    return index.index->records<TraceRecord>("traces")[row];
  }

  ArraySummary summary() const {
    ArraySummary summary{
        .shape = noted("shape").get<Shape>(), .rate = rate_from_hz(noted("rate_hz")), .time_axis = 1};
    if (const int dtype = noted("dtype"); dtype >= 0) summary.dtype = static_cast<DType>(dtype);
    return summary;
  }

  Hdf5Index index;
  ArrayTable table;
  bool channels_last;
  std::string components;
};

void add_tally(RowTally& all, RowTally part, std::uint64_t rows_before) {
  if (all.count == 0) all.first = rows_before + part.first;
  all.count += part.count;
}

void keep_what_is_common(ArraySummary& all, const ArraySummary& part) {
  if (all.dtype != part.dtype) all.dtype.reset();
  if (all.rate.value_or(Rate{}).hz() != part.rate.value_or(Rate{}).hz()) all.rate.reset();
  for (std::size_t axis = 0; axis < 2; ++axis) {
    if (all.shape->at(axis) != part.shape->at(axis)) all.shape->at(axis) = -1;
  }
}

class TraceColumn : public ArrayColumn {
 public:
  TraceColumn(const std::vector<Traces>& files, const OpenOptions& options) {
    std::vector<std::shared_ptr<const Metas>> metas;
    for (const Traces& traces : files) {
      metas.push_back(traces.metas);
      for (const char letter : files_.emplace_back(traces, options).components) {
        if (components_.find(letter) == std::string::npos) components_ += letter;
      }
    }
    for (std::size_t i = 0; i < files.size(); ++i) take_in(files_[i], *metas[i], options.observer);
    metas_ = joined_metas(std::move(metas));
    if (incomplete_.count == 0) return;
    options.observer.warn(fmt::format(
        "{} of {} traces lack some of the components {}, first {}; those channels are zeros",
        incomplete_.count, metas_->rows(), components_, to_string(metas_->place(incomplete_.first))));
  }

  std::uint64_t identity() const override { return checksum(components_, identity_); }
  std::uint64_t stored_bytes() const override { return stored_bytes_; }
  const ArraySummary& summary() const override { return summary_; }
  RowTally unreadable() const override { return unreadable_; }

  void check_row(std::uint64_t row) const override {
    const auto [part, within] = ranges_.locate(row);
    const std::string fault(files_[part].text(files_[part].record(within).fault));
    if (fault.empty()) return;
    const std::size_t divide = fault.rfind('\0');
    throw DataError(metas_->place(row), fault.substr(0, divide), fault.substr(divide + 1));
  }

  Array read(std::uint64_t row, const Storage& storage) const override {
    check_row(row);
    const auto [part, within] = ranges_.locate(row);
    const TraceFile& file = files_[part];
    const TraceRecord& record = file.record(within);
    const Array stored = file.table.read(record.array, box_of(record), storage);
    const Array trace =
        reshaped(file.channels_last ? transposed(stored) : stored, {record.channels, record.frames});
    const std::string_view components = file.text(record.components);
    return components.empty() || components == components_ ? trace
                                                           : with_components(trace, components, components_);
  }

  Shape shape(std::uint64_t row, const Storage& /*storage*/) const override {
    check_row(row);
    const auto [part, within] = ranges_.locate(row);
    const TraceRecord& record = files_[part].record(within);
    return {files_[part].text(record.components).empty() ? record.channels : std::ssize(components_),
            record.frames};
  }

  void will_read_stretch(std::uint64_t row, const StretchOrAll& /*stretch*/,
                         const Storage& storage) const override {
    check_row(row);
    const auto [part, within] = ranges_.locate(row);
    const TraceRecord& record = files_[part].record(within);
    files_[part].table.will_read(record.array, box_of(record), storage);
  }

 private:
  static Box box_of(const TraceRecord& record) {
    const std::size_t axes = std::min(record.axes, TraceRecord::kMostAxes);
    return {.start = Shape(record.start.begin(), record.start.begin() + axes),
            .count = Shape(record.count.begin(), record.count.begin() + axes)};
  }

  void take_in(const TraceFile& file, const Metas& metas, const Observer& observer) {
    ArraySummary summary = file.summary();
    if (!file.noted("order_is_known")) warn_if_transposed(summary, file.index.path, observer);
    const RowTally unreadable = tally_in(file.noted("unreadable"));
    RowTally incomplete = tally_in(file.noted("incomplete"));
    if (!file.components.empty() && file.components.size() < components_.size()) {
      incomplete = tally_in(file.noted("with_components"));
      summary.shape->front() =
          incomplete.count + unreadable.count == metas.rows() ? std::ssize(components_) : -1;
    }
    if (unreadable.count < metas.rows()) {
      if (unreadable_.count == ranges_.rows()) summary_ = summary;
      keep_what_is_common(summary_, summary);
    }
    add_tally(unreadable_, unreadable, ranges_.rows());
    add_tally(incomplete_, incomplete, ranges_.rows());
    ranges_.add_part(metas.rows());
    stored_bytes_ += file.table.stored_bytes();
    identity_ = checksum(fmt::format("{} {} {} {}", metas.identity(), file.channels_last, file.components,
                                     file.table.identity()),
                         identity_);
  }

  std::deque<TraceFile> files_;
  RowRanges ranges_;
  std::shared_ptr<const Metas> metas_;
  /// Those of all files.
  std::string components_;
  ArraySummary summary_;
  RowTally unreadable_;
  RowTally incomplete_;
  std::uint64_t stored_bytes_ = 0;
  std::uint64_t identity_ = 0;
};

}  // namespace

std::unique_ptr<ArrayColumn> open_trace_column(const std::vector<Traces>& files, const OpenOptions& options) {
  return std::make_unique<TraceColumn>(files, options);
}

std::shared_ptr<const Metas> member_metas(const std::string& path, const std::string& group,
                                          const OpenOptions& options) {
  const auto build = [&](const Hdf5File& file, std::uint64_t /*file_bytes*/, IndexWriter& writer) {
    std::uint64_t identity = 0;
    for (const std::string& name : file.members(group)) {
      writer.section("names").add(writer.section("text").add_text(name));
      identity = checksum(name, identity);
    }
    return Json{{"identity", identity}};
  };
  const IndexPtr index = open_hdf5_index(path, "members " + group, 0, build, options).index;
  return one_field_metas(
      [path](std::uint64_t) { return path; }, index->records<TextRef>("names").size(),
      index->summary().at("identity"), std::string(kTraceNameField),
      [index](std::uint64_t row) {
        return valid_utf8(index->records<TextRef>("names")[row].in(index->records<char>("text")));
      });
}

}  // namespace shardwave
