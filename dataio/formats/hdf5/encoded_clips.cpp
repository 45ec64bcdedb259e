#include "shardwave/dataio/formats/hdf5/encoded_clips.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/columns/audio_files.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/hdf5_index.h"
#include "shardwave/dataio/formats/hdf5/stacked_column.h"

namespace shardwave {
namespace {

constexpr std::size_t kMostArraysBeside = 256;

/// The fields that the file has for each row, as JSON in the index, under those of a table.
class ClipMetas : public Metas {
 public:
  ClipMetas(Hdf5Index noted, std::shared_ptr<const Metas> table, std::uint64_t rows)
      : noted_(std::move(noted)), table_(std::move(table)), rows_(rows) {}

  std::uint64_t rows() const override { return rows_; }
  Place place(std::uint64_t row) const override {
    return table_ ? table_->place(row) : Place{.file = noted_.path, .row = row};
  }
  std::uint64_t identity() const override {
    return checksum(to_text(noted_.index->summary().at("identity")),
                    rows_ + (table_ ? table_->identity() : 0));
  }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> all = table_ ? table_->fields() : std::vector<FieldSummary>();
    for (const std::string name : noted_.index->summary().at("fields")) {
      if (std::ranges::count(all, name, &FieldSummary::name) == 0) all.push_back({name, rows_});
    }
    return all;
  }

  Json row(std::uint64_t row) const override {
    const Index& index = *noted_.index;
    Json fields =
        parse_json(index.records<TextRef>("rows")[row].in(index.records<char>("text")), noted_.path);
    if (table_) fields.update(table_->row(row));
    return fields;
  }

 private:
  Hdf5Index noted_;
  std::shared_ptr<const Metas> table_;
  std::uint64_t rows_;
};

struct Labels {
  /// An array of values under each name.
  Json fields = Json::object();
  std::vector<std::string> columns;
};

Labels labels_beside(const Hdf5File& file, const std::string& key, std::size_t rows) {
  const std::string prefix = key.substr(0, key.rfind('/') + 1);
  Labels labels;
  const std::vector<std::string> names = file.members(prefix.empty() ? "/" : prefix);
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMostArraysBeside))) {
    const std::optional<Hdf5Entry> entry = prefix + name == key ? std::nullopt : file.find(prefix + name);
    if (!entry || entry->shape.empty() || std::cmp_not_equal(entry->shape[0], rows)) continue;
    if (entry->shape.size() > 1) {
      if (entry->holds_numbers) labels.columns.push_back(name);
    } else if (Json values = file.values(entry->key); values.size() == rows) {
      labels.fields[valid_utf8(name)] = std::move(values);
    }
  }
  return labels;
}

Json write_clip_index(const Hdf5File& file, const std::string& key, IndexWriter& writer) {
  std::vector<FileRange> clips;
  Labels labels;
  if (const std::optional<Hdf5Entry> entry = file.find(key); entry && entry->is_group) {
    for (const std::string& name : file.members(key)) {
      const std::vector<FileRange> own = file.locate_byte_strings(fmt::format("{}/{}", key, name));
      if (own.size() != 1) {
        throw DataError({.file = file.path()}, fmt::format("'{}' is not one clip", excerpt(name)),
                        "name an array or group of clips by " + option("dataset_key"));
      }
      clips.push_back(own.front());
      labels.fields["name"].push_back(valid_utf8(name));
    }
  } else {
    clips = file.locate_byte_strings(key);
    labels = labels_beside(file, key, clips.size());
  }
  RunningChecksum identity;
  identity.add(std::as_bytes(std::span(clips)));
  writer.section("clips").append(std::as_bytes(std::span(clips)));
  for (std::size_t row = 0; row < clips.size(); ++row) {
    Json fields = Json::object();
    for (const auto& [name, values] : labels.fields.items()) fields[name] = values[row];
    const std::string text = to_text(fields);
    identity.add(bytes_of(text));
    writer.section("rows").add(writer.section("text").add_text(text));
  }
  Json names = Json::array();
  for (const auto& item : labels.fields.items()) names.push_back(item.key());
  std::erase_if(labels.columns, [](const std::string& name) { return valid_utf8(name) != name; });
  return {{"identity", identity.value()}, {"fields", names}, {"columns", labels.columns}};
}

}  // namespace

Table encoded_clips_table(const std::string& path, const std::string& key, std::shared_ptr<const Metas> metas,
                          const OpenOptions& options) {
  const auto build = [&](const Hdf5File& file, std::uint64_t /*file_bytes*/, IndexWriter& writer) {
    return write_clip_index(file, key, writer);
  };
  const Hdf5Index noted = open_hdf5_index(path, "clips " + key, 0, build, options);
  const std::uint64_t all_rows = noted.index->records<FileRange>("clips").size();
  if (metas) check_same_rows({path, all_rows}, {metas->place(0).file, metas->rows()});
  const std::uint64_t rows = std::min(all_rows, options.max_samples.value_or(all_rows));
  Table table{.metas = std::make_shared<ClipMetas>(noted, std::move(metas), rows)};
  const std::filesystem::path whole = absolute_path(path);
  const RowFiles files{.source = whole,
                       .key = fmt::format("hdf5 clips {} {}", key, rows),
                       .base = whole.parent_path(),
                       .metas = table.metas,
                       .file_of =
                           [noted, name = whole.filename().string()](std::uint64_t row) {
                             const FileRange& clip = noted.index->records<FileRange>("clips")[row];
                             return FileRef{name, clip.offset, clip.size};
                           },
                       .member_of = [key](std::uint64_t row) { return fmt::format("{}[{}]", key, row); },
                       .voucher = checksum(record_bytes(noted.stamp)),
                       .archive_stamp_of = [stamp = noted.stamp](std::uint64_t) { return stamp; }};
  table.columns.push_back({"audio", [files, options] { return open_audio_files(files, {}, options); }});
  for (const std::string name : noted.index->summary().at("columns")) {
    const StackedArray array{.path = path,
                             .key = key.substr(0, key.rfind('/') + 1) + name,
                             .as_waveforms = false,
                             .max_rows = rows};
    table.columns.push_back({name == "audio" ? "audio_array" : name,
                             [array, options] { return open_stacked_column(array, options).column; }});
  }
  return table;
}

}  // namespace shardwave
