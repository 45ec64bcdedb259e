#include "shardwave/dataio/formats/hdf5/trace_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/row_tally.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/array_table.h"
#include "shardwave/dataio/formats/hdf5/trace_format.h"
#include "shardwave/dataio/formats/hdf5/trace_name.h"

namespace shardwave {
namespace {

/// The value that all rows have, or -1.
template <class Number>
class Common {
 public:
  void add(Number value) { value_ = value_.value_or(value) == value ? value : -1; }
  Number value() const { return value_.value_or(-1); }

 private:
  std::optional<Number> value_;
};

class TraceIndexer {
 public:
  TraceIndexer(const Traces& traces, const Hdf5File& file, std::uint64_t file_bytes, IndexWriter& writer)
      : traces_(traces),
        file_(file),
        format_(file, *traces.all_metas),
        table_(writer, file, file_bytes),
        records_(writer.section("traces")),
        text_(writer.section("text")),
        channels_last_(format_.channels_last()) {
    if (!traces.channels_last) return;
    if (!channels_last_.value_or(true)) {
      throw UsageError({.file = file.path()}, "states in data_format that channels come first",
                       "leave out " + option("channels_last"));
    }
    channels_last_ = true;
  }

  void add(std::uint64_t row) {
    try {
      records_.add(look_up(format_.facts(*traces_.metas, row), row));
    } catch (const DataError& fault) {
      unreadable_.add(row);
      // Another front end may read the index, so an option is stored by its id.
      const std::string remedy = fault.options().empty() ? fault.remedy() : remedy_for_no_array();
      records_.add(TraceRecord{.fault = text_.add_text(fault.finding() + '\0' + remedy)});
    }
  }

  Json summary() const {
    return {{"arrays", table_.summary()},
            {"channels_last", channels_last_.value_or(false)},
            {"order_is_known", channels_last_.value_or(false) || format_.channels_last().has_value()},
            {"components", valid_utf8(format_.components())},
            {"dtype", dtype_.value()},
            {"shape", {channels_.value(), frames_.value()}},
            {"rate_hz", rate_hz_.value()},
            {"unreadable", {unreadable_.count, unreadable_.first}},
            {"with_components", {with_components_.count, with_components_.first}},
            {"incomplete", {incomplete_.count, incomplete_.first}}};
  }

 private:
  struct Noted {
    std::uint64_t number = 0;
    DType dtype = DType::kUInt8;
    Shape shape;
  };

  static std::string remedy_for_no_array() {
    return "check that the two files belong together, or name the group by " + option("dataset_key");
  }

  Hdf5Array describe(const std::string& name) const {
    const std::string key = traces_.group.ends_with('/') ? traces_.group + name : traces_.group + '/' + name;
    try {
      if (key.find('\0') == std::string::npos) return file_.describe(key);
    } catch (const DataError&) {
      file_.require_link_targets(key);
      if (const std::optional<Hdf5Entry> entry = file_.find(key); entry && !entry->is_group) throw;
    }
    throw DataError({}, fmt::format("the HDF5 file has no array '{}'", excerpt(key)), remedy_for_no_array());
  }

  Noted note_array(const std::string& trace) {
    const std::string name(array_of_trace(trace));
    if (const auto found = buckets_.find(name); found != buckets_.end()) return found->second;
    const Hdf5Array array = describe(name);
    const bool is_bucket = name != trace;
    Noted noted{.number = table_.add(array, is_bucket && array.shape.size() > 1),
                .dtype = array.encoding.dtype,
                .shape = array.shape};
    if (is_bucket) buckets_.emplace(name, noted);
    return noted;
  }

  TraceRecord look_up(const TraceFacts& facts, std::uint64_t row) {
    const Noted array = note_array(facts.name);
    const TracePart part = part_of_trace(facts.name, array.shape);
    const auto refuse_shape = [&](const std::string& why, const char* remedy) {
      throw DataError({},
                      fmt::format("the trace '{}' has the shape ({}){}", excerpt(facts.name),
                                  fmt::join(part.shape, ", "), why),
                      remedy);
    };
    if (part.shape.empty() || part.shape.size() > 2 || array.shape.size() > TraceRecord::kMostAxes)
      refuse_shape("", "store it as (channels, frames) or (frames), in an array of at most 3 axes");
    TraceRecord record{
        .array = array.number, .axes = array.shape.size(), .channels = 1, .frames = part.shape.back()};
    std::ranges::copy(part.box.start, record.start.begin());
    std::ranges::copy(part.box.count, record.count.begin());
    if (part.shape.size() == 2) {
      // STEAD states no order, but nothing has thousands of channels.
      if (!channels_last_) channels_last_ = part.shape[0] > kMaxChannels && part.shape[1] <= kMaxChannels;
      record.channels = part.shape[*channels_last_ ? 1 : 0];
      record.frames = part.shape[*channels_last_ ? 0 : 1];
    }

    std::int64_t channels = record.channels;
    if (!facts.components.empty()) {
      if (std::ssize(facts.components) != channels) {
        refuse_shape(fmt::format(", which does not fit the components '{}'", facts.components),
                     "state its own in trace_component_order, or check the order of its axes");
      }
      channels = std::ssize(format_.components());
      record.components = text_.add_text(facts.components);
    }
    array_bytes(array.dtype, {channels, record.frames});
    if (channels != record.channels) incomplete_.add(row);
    if (!facts.components.empty()) with_components_.add(row);
    dtype_.add(static_cast<int>(array.dtype));
    channels_.add(channels);
    frames_.add(record.frames);
    rate_hz_.add(facts.rate_hz);
    return record;
  }

  const Traces& traces_;
  const Hdf5File& file_;
  TraceFormat format_;
  ArrayTableWriter table_;
  SectionWriter& records_;
  SectionWriter& text_;
  std::optional<bool> channels_last_;
  std::map<std::string, Noted> buckets_;
  RowTally unreadable_;
  RowTally incomplete_;
  RowTally with_components_;
  Common<int> dtype_;
  Common<std::int64_t> channels_;
  Common<std::int64_t> frames_;
  Common<double> rate_hz_;
};

}  // namespace

Hdf5Index index_traces(const Traces& traces, const OpenOptions& options) {
  const std::uint64_t rows = traces.metas->rows();
  const auto build = [&](const Hdf5File& file, std::uint64_t file_bytes, IndexWriter& writer) {
    TraceIndexer indexer(traces, file, file_bytes, writer);
    for (std::uint64_t row = 0; row < rows; ++row) {
      indexer.add(row);
      if (row % 1024 == 0 || row + 1 == rows)
        options.observer.progress({"indexing", "traces", row + 1, rows});
    }
    return indexer.summary();
  };
  return open_hdf5_index(
      traces.path, fmt::format("traces {} {} {} {}", rows, traces.channels_last, options.split, traces.group),
      checksum(record_bytes(traces.metas->identity()), traces.all_metas->identity()), build, options);
}

}  // namespace shardwave
