#include "shardwave/dataio/formats/dataset_json/parent.h"

#include <algorithm>
#include <array>

#include "shardwave/dataio/content.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/text_stream.h"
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

bool holds_other_content(const Dataset& parent, const std::string& name, const Section& recorded,
                         const Observer& observer) {
  if (std::ranges::count(parent.column_names(), name) == 0) return false;
  const std::string content = recorded.text("content");
  const std::string stamps = recorded.text("stamps");
  const std::string bytes = recorded.text("bytes");
  try {
    // Data that is gone altogether cannot be mistaken for what the columns were made from.
    if (parent.column(name).unreadable().count == parent.rows()) return false;
    if (to_hex(content_of(parent, name, observer)) != content) return true;
    // Only all of the bytes tell an edit from a copy.
    return !is_url(parent.source()) && to_hex(stamps_of(parent, name)) != stamps &&
           to_hex(whole_content_of(parent, name, observer)) != bytes;
  } catch (const DataError&) {
    return false;  // Whoever wants that column is told.
  }
}

}  // namespace

std::optional<std::string> find_changed_column(const Section& section, const Dataset& parent,
                                               const Observer& observer) {
  if (!section.has("made_from") || !section.section("made_from").has(parent.split())) return std::nullopt;
  const Section columns = section.section("made_from").section(parent.split());
  for (const std::string& name : columns.keys()) {
    if (holds_other_content(parent, name, columns.section(name), observer)) return name;
  }
  return std::nullopt;
}

Json describe_contents(const Dataset& split, const std::vector<std::string>& columns,
                       const Observer& observer) {
  Json contents = Json::object();
  for (const std::string& name : columns) {
    contents[name] = {{"content", to_hex(content_of(split, name, observer))},
                      {"stamps", to_hex(stamps_of(split, name))},
                      {"bytes", to_hex(whole_content_of(split, name, observer))}};
  }
  return contents;
}

Json describe_parent(const std::string& source, const OpenOptions& options, const fs::path& folder) {
  // The last name stays, since what lies beside a link is not what lies beside its target.
  const auto from_folder = [&](const fs::path& path) {
    if (is_url(path.native())) return absolute_path(path).string();
    const fs::path whole = fs::absolute(path);
    return (fs::relative(whole.parent_path(), fs::absolute(folder)) / whole.filename())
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
  if (!options.time_unit.empty()) parent["time_unit"] = options.time_unit;
  if (!options.select_channels.empty()) parent["select_channels"] = options.select_channels;
  if (options.old_reading) parent["old_reading"] = true;
  if (!options.files.empty()) parent["files"] = options.files;
  if (!options.dataset_key.empty()) parent["dataset_key"] = options.dataset_key;
  if (options.channels_last) parent["channels_last"] = true;
  if (options.max_samples) parent["max_samples"] = *options.max_samples;
  return parent;
}

Dataset open_parent(const Section& parent, const OpenOptions& options) {
  const Generation generation(parent);
  parent.allow({"source", "revision", "root", "metas", "path_field", "offset_field", "duration_field",
                "end_field", "text_field", "files", "dataset_key", "channels_last", "max_samples",
                "time_unit", "select_channels", "old_reading", "made_from"});
  const auto path_in = [&](const char* key) {
    return parent.has(key) ? path_from(parent.file().parent_path(), parent.text(key)) : fs::path();
  };
  OpenOptions own{.split = options.split,
                  .root = path_in("root"),
                  .time_unit = parent.text_or_empty("time_unit"),
                  .metas = path_in("metas"),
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
  if (parent.has("files")) {
    const Section files = parent.section("files");
    for (const std::string& name : files.keys()) own.files[name] = files.text(name);
  }
  fs::path source = path_from(parent.file().parent_path(), parent.text("source"));
  if (parent.has("revision")) {
    const fs::path earlier = source / earlier_description_name(parent.integer("revision", 1));
    if (is_offered(earlier)) source = earlier;
  }
  return Dataset(source, own);
}

}  // namespace shardwave
