#include "shardwave/dataio/formats/dataset_json/parent.h"

#include <array>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

constexpr auto kFieldKeys = std::to_array<std::pair<const char*, std::string FieldNames::*>>(
    {{"path_field", &FieldNames::path},
     {"offset_field", &FieldNames::offset},
     {"duration_field", &FieldNames::duration},
     {"end_field", &FieldNames::end},
     {"text_field", &FieldNames::text}});

/// Counts the parents that this thread is opening, since they may lead in a circle.
class Generation {
 public:
  explicit Generation(const Section& parent) {
    if (depth == 64)
      parent.refuse("source", "leads through 64 parents", "check that they do not name each other");
    ++depth;
  }
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;
  ~Generation() { --depth; }

 private:
  static inline thread_local int depth = 0;
};

}  // namespace

Json describe_parent(const std::string& source, const OpenOptions& options, const fs::path& folder) {
  // The last name stays, since what lies beside a link is not what lies beside its target.
  const auto from_folder = [&](const fs::path& path) {
    const fs::path whole = absolute_path(path);
    if (store_of(path.native()).is_remote()) return whole.string();
    return (real_path(whole.parent_path()).lexically_relative(real_path(folder)) / whole.filename())
        .lexically_normal()
        .string();
  };
  Json parent{{"source", from_folder(source)}};
  if (const fs::path file = fs::path(source) / kDescriptionName; is_offered(file)) {
    const Json description = parse_json(read_text_file(file), file);
    if (const Json::json_pointer revision("/prepared/revision"); description.contains(revision))
      parent["revision"] = description[revision];
  }
  if (!options.root.empty()) parent["root"] = from_folder(options.root);
  if (!options.metas.empty()) parent["metas"] = from_folder(options.metas);
  for (const auto& [key, field] : kFieldKeys) {
    if (!(options.fields.*field).empty()) parent[key] = options.fields.*field;
  }
  if (!options.path_fields.empty()) parent["path_fields"] = options.path_fields;
  if (!options.row_per.empty()) parent["row_per"] = options.row_per;
  if (!options.subset.empty()) parent["subset"] = options.subset;
  if (!options.time_unit.empty()) parent["time_unit"] = options.time_unit;
  if (!options.select_channels.empty()) parent["select_channels"] = options.select_channels;
  if (!options.header.empty()) parent["header"] = options.header;
  if (!options.rows.empty()) parent["rows"] = options.rows;
  if (options.old_reading) parent["old_reading"] = true;
  if (!options.files.empty()) parent["files"] = options.files;
  if (!options.dataset_key.empty()) parent["dataset_key"] = options.dataset_key;
  if (options.channels_last) parent["channels_last"] = true;
  if (options.max_samples) parent["max_samples"] = *options.max_samples;
  if (options.description) parent["description"] = *options.description;
  return parent;
}

Parent open_parent(const Section& parent, const OpenOptions& options, OpenParent open_other) {
  const Generation generation(parent);
  parent.allow({"source",       "revision",       "root",        "metas",       "path_field",
                "offset_field", "duration_field", "end_field",   "text_field",  "files",
                "dataset_key",  "channels_last",  "max_samples", "time_unit",   "select_channels",
                "old_reading",  "description",    "made_from",   "path_fields", "row_per",
                "header",       "rows",           "subset"});
  const auto path_in = [&](const char* key) {
    return parent.has(key) ? path_from(parent.file().parent_path(), parent.text(key)) : fs::path();
  };
  OpenOptions own{.split = options.split,
                  .root = path_in("root"),
                  .time_unit = parent.text_or_empty("time_unit"),
                  .metas = path_in("metas"),
                  .path_fields = parent.text_or_empty("path_fields"),
                  .row_per = parent.text_or_empty("row_per"),
                  .subset = parent.text_or_empty("subset"),
                  .dataset_key = parent.text_or_empty("dataset_key"),
                  .channels_last = parent.flag("channels_last"),
                  .old_reading = parent.flag("old_reading"),
                  .recheck = options.recheck,
                  .index_beside = options.index_beside,
                  .observer = options.observer};
  for (const auto& [key, field] : kFieldKeys) own.fields.*field = parent.text_or_empty(key);
  if (parent.has("max_samples")) own.max_samples = parent.integer("max_samples", 0);
  for (const Json& channel :
       parent.has("select_channels") ? parent.value("select_channels") : Json::array()) {
    if (!channel.is_number_unsigned()) parent.refuse_value("select_channels", "write a list like [0, 2]");
    own.select_channels.push_back(channel);
  }
  own.rows = parent.text_or_empty("rows");
  for (const Json& name : parent.has("header") ? parent.value("header") : Json::array()) {
    if (!name.is_string()) parent.refuse_value("header", R"(write a list like ["id", "text"])");
    own.header.push_back(name);
  }
  if (parent.has("files")) {
    const Section files = parent.section("files");
    for (const std::string& name : files.keys()) own.files[name] = files.text(name);
  }
  if (parent.has("description")) own.description = std::make_shared<const Json>(parent.value("description"));
  fs::path source = path_from(parent.file().parent_path(), parent.text("source"));
  if (parent.has("revision")) {
    const fs::path earlier = source / earlier_description_name(parent.integer("revision", 1));
    if (is_offered(earlier)) source = earlier;
  }
  return open_other(source, own);
}

}  // namespace shardwave
