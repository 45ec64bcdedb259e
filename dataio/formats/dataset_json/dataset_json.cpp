#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/columns/array_audio.h"
#include "shardwave/dataio/columns/pattern_columns.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/dataset_json/forms.h"
#include "shardwave/dataio/formats/dataset_json/parent.h"
#include "shardwave/dataio/formats/dataset_json/split_builder.h"
#include "shardwave/dataio/formats/dataset_json/timed_column.h"
#include "shardwave/dataio/formats/hdf5/hdf5_key.h"
#include "shardwave/dataio/formats/hdf5/stacked_column.h"
#include "shardwave/dataio/formats/hdf5/trace_column.h"
#include "shardwave/dataio/formats/hdf5/trace_name.h"
#include "shardwave/dataio/formats/memmap/memmap_column.h"
#include "shardwave/dataio/formats/shard/shard_columns.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

enum class ColumnStorage : std::uint8_t { kMemmap, kNpy, kHdf5, kFiles, kShards };

/// Also refuses the keys that the storage does not have.
ColumnStorage storage_of(const Section& column) {
  const std::vector<Names> own_keys{{"path", "dtype", "shape", "byte_order"},
                                    {"path"},
                                    {"path", "dataset_key", "channels_last"},
                                    {"pattern"},
                                    {"shards", "encoding", "dtype", "shape", "made_by"}};
  Names known{"storage", "rate", "time_axis", "length_field", "duration_field", "channel_mask"};
  if (!column.has("storage")) {
    for (const Names& keys : own_keys) known.insert(known.end(), keys.begin(), keys.end());
    column.allow(known);
    column.refuse("storage", "is missing", "add it: memmap, npy, hdf5 or files");
  }
  const std::size_t storage = column.choice("storage", {"memmap", "npy", "hdf5", "files", "shards"});
  known.insert(known.end(), own_keys[storage].begin(), own_keys[storage].end());
  column.allow(known);
  return static_cast<ColumnStorage>(storage);
}

DType dtype_in(const Section& column) { return static_cast<DType>(column.choice("dtype", dtype_names())); }

MemmapLayout layout_of(const Section& column) {
  return {.dtype = dtype_in(column),
          .shape = column.shape("shape"),
          .big_endian = column.has("byte_order") && column.choice("byte_order", {"little", "big"}) == 1};
}

/// For the parts that `prepare` writes, which nobody is meant to edit.
template <class Read>
auto reading_prepared(const Section& section, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    throw DataError({.file = section.file()}, fmt::format("is malformed ({})", error.what()),
                    "prepare the dataset anew");
  }
}

ArraySummary packed_arrays(const Section& column, CellEncoding encoding) {
  ArraySummary arrays{.made_by = column.json().value("made_by", "")};
  const bool is_raw = encoding == CellEncoding::kRaw;
  if (is_raw || column.has("dtype")) arrays.dtype = dtype_in(column);
  if (!is_raw && !column.has("shape")) return arrays;
  Shape& shape = arrays.shape.emplace();
  for (const Json& length : column.value("shape")) {
    shape.push_back(length.is_null() ? -1
                                     : reading_prepared(column, [&] { return length.get<std::int64_t>(); }));
  }
  return arrays;
}

/// Arrays called "audio" are audio if they have its form.
LazyColumn as_audio_if_named_so(LazyColumn column, std::uint64_t rows, const Section& section,
                                const OpenOptions& options) {
  const auto speakers =
      static_cast<Speakers>(section.has("channel_mask") ? section.integer("channel_mask", 0) : 0);
  if (column.name != "audio" && speakers != 0)
    section.refuse("channel_mask", "is only for the column 'audio'", "leave it out");
  if (column.name != "audio") return column;
  return {column.name,
          [open = std::move(column.open), rows, file = section.file().string(), options,
           speakers]() -> std::shared_ptr<const Column> {
            std::shared_ptr<const Column> stored = open();
            const ArrayColumn* arrays = stored->as_arrays();
            if (arrays == nullptr || !can_be_audio(arrays->summary())) return stored;
            return as_audio({stored, arrays}, rows, file, &options, speakers);
          }};
}

NodeShare share_in(const Section& share) {
  share.allow({"node_rank", "nodes", "fewest_rows", "identity", "first_row", "whole_rows", "shuffle_seed"});
  const auto count = [&](const char* key, std::int64_t least) {
    return static_cast<int>(std::min<std::int64_t>(share.integer(key, least), 1 << 30));
  };
  return {.node_rank = count("node_rank", 0),
          .nodes = count("nodes", 1),
          .fewest_rows = static_cast<std::uint64_t>(share.integer("fewest_rows", 1)),
          .identity = checksum(share.text("identity"))};
}

/// The options for times, by the keys of a split that they override.
std::map<std::string, std::string> times_in(const OpenOptions& options) {
  return {{"offset_field", options.fields.offset},
          {"duration_field", options.fields.duration},
          {"end_field", options.fields.end},
          {"time_unit", options.time_unit}};
}

class SplitReader {
 public:
  SplitReader(const Section& split, const OpenOptions& options)
      : split_(split),
        options_(options),
        folder_(absolute_path(split.file()).parent_path()),
        builder_(split.file(), options) {}

  Table read(const Section& whole, OpenParent open_other) && {
    std::shared_ptr<const void> lease =
        store_of(folder_.native())
            .lease(folder_ / kStageFolderName / kStageLeaseName,
                   IoError({.file = folder_}, "is being staged anew", "wait for `shardwave stage` to end"));
    const bool has_parent = whole.has("parent");
    const std::optional<Table> parent =
        has_parent ? std::optional(inherit(whole.section("parent"), open_other)) : std::nullopt;
    if (split_.has("rows"))
      builder_.count({split_.file(), static_cast<std::uint64_t>(split_.integer("rows", 0))});
    const bool is_packed = split_.has("metas") && split_.value("metas").is_object();
    if (is_packed) {
      read_packed_metas(split_.section("metas"));
    } else if (split_.has("metas")) {
      read_metas_file(/*may_skip=*/!parent && has_only_files());
    }
    if (split_.has("columns")) read_columns(split_.section("columns"), !is_packed && !parent);
    const bool names_text = split_.has("text_field");
    if (names_text || !(is_packed || parent))
      builder_.add_text(names_text ? split_.field_of(*builder_.metas(), "text_field") : "");
    std::string group_field = split_.text_or_empty("group_field");
    if (!is_packed && !group_field.empty()) group_field = split_.field_of(*builder_.metas(), "group_field");
    if (parent && group_field.empty()) group_field = parent->group_field;
    const char* format = whole.has("prepared") ? "prepared" : "dataset.json";
    Table table = std::move(builder_).finish(whole.has("prepared") && parent ? "overlay" : format,
                                             std::move(group_field));
    if (parent) table.share = parent->share;
    if (split_.has("share")) table.share = share_in(split_.section("share"));
    if (table.metas->has_skipped_rows()) {
      table.old_rows_option = option("old_reading", "true");
    } else if (!parent) {
      table.layout = layout();
    }
    table.traits.is_packed = whole.has("prepared") && !parent;
    table.lease = std::move(lease);
    return table;
  }

 private:
  void read_metas_file(bool may_skip) {
    const std::string path = path_in(split_, "metas");
    const Lines lines = split_.flag("any_values") ? Lines::kAnyValues : Lines::kObjects;
    const std::shared_ptr<const Metas> metas = open_metas(path, options_, nullptr, lines);
    builder_.set_metas(may_skip ? without_skipped_rows(metas, path, options_) : metas, path);
  }

  FileLayout layout() const {
    Json description = split_.json();
    for (const auto& [key, value] : times_in(options_)) {
      if (!value.empty()) description[key] = value;
    }
    return {.description = std::make_shared<const Json>(std::move(description)), .folder = folder_};
  }

  /// Files that turn up beside the parent must not change a description's columns, and with them its states.
  void drop_inferred_columns(Table& parent, const Section& section) const {
    const auto drop = [&](std::string_view name) {
      std::erase_if(parent.columns, [&](const LazyColumn& column) { return column.name == name; });
    };
    const auto has_audio = [](const Json& columns) { return columns.contains("audio"); };
    const bool wants_audio =
        section.has("path_field") ||
        (section.has("made_from") && std::ranges::any_of(section.value("made_from"), has_audio));
    if (parent.traits.infers_audio && !wants_audio) {
      drop("audio");
      parent.group_field.clear();
    }
    const bool has_text =
        split_.has("text_field") || (split_.has("columns") && split_.section("columns").has("text"));
    if (parent.traits.infers_text && has_text) drop("text");
  }

  Table inherit(const Section& section, OpenParent open_other) {
    Parent parent = open_parent(section, options_, open_other);
    if (split_.has("parent_identity") &&
        split_.text("parent_identity") != to_hex(parent.table.metas->identity())) {
      throw DataError({.file = split_.file()},
                      fmt::format("was made for other rows than {} has now", parent.source),
                      "restore that dataset, or add the columns anew");
    }
    if (const std::optional<std::string> name = parent.changed_column(section)) {
      throw DataError({.file = split_.file()},
                      fmt::format("was made from another '{}' than {} has now", *name, parent.source),
                      "restore that dataset, or add the columns anew in another folder");
    }
    drop_inferred_columns(parent.table, section);
    builder_.set_metas(parent.table.metas, parent.source);
    for (const LazyColumn& column : parent.table.columns) {
      // A folder gets that column from files that may have been put there since.
      const bool is_replaced =
          column.name == "text" && split_.has("columns") && split_.section("columns").has("text");
      if (!is_replaced) builder_.add(column);
    }
    return parent.table;
  }

  /// Rows can be left out only if no file goes by their positions.
  bool has_only_files() const {
    if (!split_.has("columns") || split_.has("rows")) return false;
    const Section columns = split_.section("columns");
    return std::ranges::all_of(columns.keys(), [&](const std::string& name) {
      return storage_of(columns.section(name)) == ColumnStorage::kFiles;
    });
  }

  std::string path_in(const Section& section, const std::string& key) const {
    const fs::path path = path_from(split_.file().parent_path(), section.text(key));
    if (!stamp_of(path)) {
      section.refuse(key, fmt::format("names {}, which does not exist", path.native()),
                     "paths start at the folder of this file");
    }
    return path;
  }

  std::vector<ShardInfo> counted_shards(const Section& section) {
    auto shards =
        reading_prepared(section, [&] { return section.value("shards").get<std::vector<ShardInfo>>(); });
    FileRows rows{.file = shards.empty() ? split_.file() : folder_ / shards.front().path};
    for (const ShardInfo& shard : shards) rows.rows += shard.rows;
    if (shards.size() > 1) rows.file += " with the shards that follow";
    builder_.count(rows);
    return shards;
  }

  void read_packed_metas(const Section& metas) {
    metas.allow({"storage", "fields", "shards"});
    metas.choice("storage", {"shards"});
    const Section filled = metas.section("fields");
    std::vector<FieldSummary> fields;
    for (const std::string& name : filled.keys())
      fields.push_back({name, static_cast<std::uint64_t>(filled.integer(name, 0))});
    const PackedColumn packed{folder_, counted_shards(metas)};
    builder_.set_metas(open_shard_metas(packed, fields, options_), split_.file());
  }

  void read_columns(const Section& columns, bool has_own_times) {
    // Patterns and valid lengths need the rows, which any other column may be the one to count.
    std::map<std::string, std::vector<LazyColumn>> made;
    std::map<std::string, std::string> patterns;
    for (const std::string& name : columns.keys()) {
      if (std::optional<LazyColumn> column = counted_column(name, columns.section(name))) {
        made[name] = {std::move(*column)};
      } else {
        patterns[name] = columns.section(name).text("pattern");
      }
    }
    const std::shared_ptr<const Metas> metas = builder_.metas();
    const OpenOptions options = options_with_times(*metas);
    FilePatterns files{
        .source = absolute_path(split_.file()),
        .base = options_.description && !options_.root.empty() ? absolute_path(options_.root) : folder_,
        .metas = metas,
        .mixture = builder_.share_mixture(),
        .times = time_reading_of(options),
        .has_own_times = has_own_times && !made.contains("audio"),
        .identity_prefix = split_.text_or_empty("identity_prefix")};
    files.times.is_described = true;
    made.merge(pattern_columns(files, patterns, options));
    for (const std::string& name : columns.keys()) {
      const bool may_follow = patterns.contains(name) && name != "audio" && !options.old_reading;
      for (LazyColumn& column : made[name]) {
        LazyColumn timed = with_timing(std::move(column), columns.section(name), metas,
                                       may_follow ? files.mixture : nullptr);
        builder_.add(as_audio_if_named_so(std::move(timed), metas->rows(), columns.section(name), options_));
      }
    }
  }

  OpenOptions options_with_times(const Metas& metas) const {
    OpenOptions options = options_;
    const auto fill = [&](std::string& field, const char* key) {
      if (field.empty() && split_.has(key))
        field = split_.text(key) == kNoField ? split_.text(key) : split_.field_of(metas, key);
    };
    fill(options.fields.offset, "offset_field");
    fill(options.fields.duration, "duration_field");
    fill(options.fields.end, "end_field");
    const Names units{"s", "ms", "samples"};
    if (options.time_unit.empty() && split_.has("time_unit"))
      options.time_unit = units[split_.choice("time_unit", units)];
    return options;
  }

  /// Empty for one with a file per row.
  std::optional<LazyColumn> counted_column(const std::string& name, const Section& column) {
    const ColumnStorage storage = storage_of(column);
    if (storage == ColumnStorage::kFiles) return std::nullopt;
    if (storage == ColumnStorage::kShards) {
      const auto encoding = static_cast<CellEncoding>(
          column.choice("encoding", {kCellEncodingNames.begin(), kCellEncodingNames.end()}));
      const PackedColumn packed{folder_, counted_shards(column), encoding, packed_arrays(column, encoding)};
      return LazyColumn{name, [packed, options = options_] { return open_shard_column(packed, options); }};
    }
    const std::string path = path_in(column, "path");
    if (storage == ColumnStorage::kHdf5) return hdf5_column(name, path, column);
    return counting(
        name, path,
        storage == ColumnStorage::kNpy ? open_npy_column(path) : open_memmap_column(path, layout_of(column)));
  }

  LazyColumn counting(const std::string& name, const std::string& path, const CountedColumn& counted) {
    builder_.count({path, counted.rows});
    return lazily(name, counted.column);
  }

  LazyColumn hdf5_column(const std::string& name, const std::string& path, const Section& column) {
    const bool has_trace_names = builder_.has_metas() && find_field(*builder_.metas(), kTraceNameField);
    const bool channels_last = column.flag("channels_last");
    const Hdf5Key key = choose_hdf5_key(path, column.text_or_empty("dataset_key"), has_trace_names, options_);
    if (!key.is_group) {
      const StackedArray stacked{.path = path,
                                 .key = key.key,
                                 .as_waveforms = name == "waveform" || name == "audio" || channels_last,
                                 .channels_last = channels_last};
      return counting(name, path, open_stacked_column(stacked, options_));
    }
    const auto metas = has_trace_names ? builder_.metas() : member_metas(path, key.key, options_);
    builder_.count({path, metas->rows()});
    const Traces traces{
        .path = path, .group = key.key, .metas = metas, .all_metas = metas, .channels_last = channels_last};
    return {name, [traces, options = options_] { return open_trace_column({traces}, options); }};
  }

  const Section& split_;
  const OpenOptions& options_;
  fs::path folder_;
  SplitBuilder builder_;
};

}  // namespace

Source dataset_json_source(const Json& document, const fs::path& file, const OpenOptions& options,
                           OpenParent open_other) {
  const Section top(document, file);
  const Json format{{"format", top.text_or_empty("format")},
                    {"version", top.has("version") ? top.integer("version", 1) : 0}};
  check_format(format, kDescriptionFormat, kDescriptionVersion, file);
  top.allow({"format", "version", "prepared", "parent", "splits"});
  const Section splits = top.section("splits");
  if (splits.keys().empty()) top.refuse("splits", "is empty", R"(add one, usually "train")");
  bool has_own_metas = !top.has("parent");
  for (const std::string& name : splits.keys()) {
    const Section split = splits.section(name);
    has_own_metas = has_own_metas && split.has("metas") && !split.value("metas").is_object();
    split.allow({"rows", "metas", "any_values", "text_field", "group_field", "columns", "share",
                 "parent_identity", "offset_field", "duration_field", "end_field", "time_unit",
                 "identity_prefix"});
    if (!split.has("columns")) continue;
    const Section columns = split.section("columns");
    for (const std::string& column : columns.keys()) storage_of(columns.section(column));
  }
  if (has_own_metas && !(options.fields.path + options.fields.text).empty()) {
    throw UsageError(
        {.file = file},
        fmt::format("{} and {} do not apply to this source", option("path_field"), option("text_field")),
        R"(write a column's "pattern" or the split's "text_field" in it)");
  }
  return {
      .splits = splits.keys(),
      .declines = options.description ? OptionIds()
                  : has_own_metas     ? OptionIds{"root"}
                                      : with_field_options({"root"}),
      .open_split = [=] {
        const Section whole(document, file);
        return SplitReader(whole.section("splits").section(options.split), options).read(whole, open_other);
      }};
}

}  // namespace shardwave
