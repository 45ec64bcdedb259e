#include "shardwave/dataio/described/parent.h"

#include <array>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/described/description.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/text_stream.h"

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
  if (!options.files.empty()) parent["files"] = options.files;
  if (!options.dataset_key.empty()) parent["dataset_key"] = options.dataset_key;
  if (options.channels_last) parent["channels_last"] = true;
  if (options.max_samples) parent["max_samples"] = *options.max_samples;
  return parent;
}

Dataset open_parent(const Section& parent, const OpenOptions& options) {
  const Generation generation(parent);
  parent.allow({"source", "revision", "root", "metas", "path_field", "offset_field", "duration_field",
                "end_field", "text_field", "files", "dataset_key", "channels_last", "max_samples"});
  const auto path_in = [&](const char* key) {
    return parent.has(key) ? path_from(parent.file().parent_path(), parent.text(key)) : fs::path();
  };
  OpenOptions own{.split = options.split,
                  .root = path_in("root"),
                  .metas = path_in("metas"),
                  .dataset_key = parent.text_or_empty("dataset_key"),
                  .channels_last = parent.flag("channels_last"),
                  .recheck = options.recheck,
                  .index_beside = options.index_beside,
                  .observer = options.observer};
  for (const auto& [key, field] : kFieldKeys) own.fields.*field = parent.text_or_empty(key);
  if (parent.has("max_samples")) own.max_samples = parent.integer("max_samples", 0);
  if (parent.has("files")) {
    const Section files = parent.section("files");
    for (const std::string& name : files.keys()) own.files[name] = files.text(name);
  }
  const fs::path source = path_from(parent.file().parent_path(), parent.text("source"));
  if (parent.has("revision")) {
    const fs::path earlier = source / earlier_description_name(parent.integer("revision", 1));
    if (is_offered(earlier)) return Dataset(earlier, own);
  }
  return Dataset(source, own);
}

}  // namespace shardwave
