#include "shardwave/dataio/hdf5/trace_column.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/hdf5/array_table.h"
#include "shardwave/dataio/hdf5/stacked_column.h"
#include "shardwave/dataio/hdf5/trace_name.h"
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

class TraceColumn : public ArrayColumn {
 public:
  TraceColumn(std::shared_ptr<const Metas> metas, const Hdf5Index& index)
      : metas_(std::move(metas)),
        index_(index.index),
        table_(index),
        channels_last_(index_->summary().at("channels_last")),
        components_(index_->summary().at("components")) {
    const Json& noted = index_->summary();
    summary_ = {
        .shape = noted.at("shape").get<Shape>(), .rate = rate_from_hz(noted.at("rate_hz")), .time_axis = 1};
    if (const int dtype = noted.at("dtype"); dtype >= 0) summary_.dtype = static_cast<DType>(dtype);
  }

  std::uint64_t identity() const override {
    return checksum(fmt::format("{} {} {}", metas_->identity(), channels_last_, components_),
                    table_.identity());
  }
  std::uint64_t stored_bytes() const override { return table_.stored_bytes(); }
  const ArraySummary& summary() const override { return summary_; }
  RowTally unreadable() const override { return tally_in(index_->summary().at("unreadable")); }
  void check_row(std::uint64_t row) const override { readable(row); }

  Array read(std::uint64_t row, const Storage& storage) const override {
    const TraceRecord& record = readable(row);
    const std::size_t axes = std::min(record.axes, TraceRecord::kMostAxes);
    const Box box{.start = Shape(record.start.begin(), record.start.begin() + axes),
                  .count = Shape(record.count.begin(), record.count.begin() + axes)};
    const Array stored = table_.read(record.array, box, storage);
    const Array trace =
        reshaped(channels_last_ ? transposed(stored) : stored, {record.channels, record.frames});
    const std::string_view components = record.components.in(index_->records<char>("text"));
    return components.empty() ? trace : with_components(trace, components, components_);
  }

 private:
  const TraceRecord& readable(std::uint64_t row) const {
    const TraceRecord& record = index_->records<TraceRecord>("traces")[row];
    if (record.fault.size == 0) return record;
    const std::string fault(record.fault.in(index_->records<char>("text")));
    const std::size_t divide = fault.rfind('\0');
    throw DataError(metas_->place(row), fault.substr(0, divide), fault.substr(divide + 1));
  }

  std::shared_ptr<const Metas> metas_;
  IndexPtr index_;
  ArrayTable table_;
  bool channels_last_;
  std::string components_;
  ArraySummary summary_;
};

}  // namespace

std::unique_ptr<ArrayColumn> open_trace_column(const Traces& traces, const OpenOptions& options) {
  const Hdf5Index index = index_traces(traces, options);
  auto column = std::make_unique<TraceColumn>(traces.metas, index);
  const Json& noted = index.index->summary();
  if (!noted.at("order_is_known")) warn_if_transposed(column->summary(), traces.path, options.observer);
  if (const RowTally incomplete = tally_in(noted.at("incomplete")); incomplete.count > 0) {
    options.observer.warn(
        fmt::format("{} of {} traces lack some of the components {}, first {}; those channels are zeros",
                    incomplete.count, traces.metas->rows(), noted.at("components").get<std::string>(),
                    to_string(traces.metas->place(incomplete.first))));
  }
  return column;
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
      path, index->records<TextRef>("names").size(), index->summary().at("identity"),
      std::string(kTraceNameField), [index](std::uint64_t row) {
        return valid_utf8(index->records<TextRef>("names")[row].in(index->records<char>("text")));
      });
}

}  // namespace shardwave
