#include "shardwave/inspect/verify/shard_files.h"

#include <fmt/core.h>

#include <filesystem>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/registry.h"
#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {

std::vector<Finding> find_lost_shards(const std::string& source, const std::string& split) {
  namespace fs = std::filesystem;
  const fs::path file = is_folder_source(source) ? fs::path(source) / kDescriptionName : fs::path(source);
  std::vector<Finding> findings;
  const auto check = [&](const std::string& column, const Json& section) {
    if (!section.contains("shards")) return;
    std::uint64_t first = 0;
    for (const ShardInfo& shard : section["shards"].get<std::vector<ShardInfo>>()) {
      const std::string path = absolute_path(path_from(file.parent_path(), shard.path));
      const std::optional<FileStamp> stamp = stamp_of(path);
      if (!stamp || stamp->size != shard.bytes) {
        const std::string state =
            stamp ? fmt::format("has {} bytes, but dataset.json lists {}", stamp->size, shard.bytes)
                  : "is missing";
        const Place place{.file = path};
        findings.push_back(
            {.split = split,
             .column = column,
             .place = place,
             .finding = fmt::format("the shard with rows {} to {} {}", first, first + shard.rows - 1, state),
             .remedy = "copy it again, or prepare the dataset anew"});
      }
      first += shard.rows;
    }
  };
  if (file.filename() != kDescriptionName || !stamp_of(file)) return {};
  try {
    const Json section = parse_json(read_text_file(file), file).at("splits").at(split);
    if (section.contains("metas")) check("", section["metas"]);
    for (const auto& [name, column] : section.at("columns").items()) check(name, column);
  } catch (const Json::exception&) {
    return {};  // Opening it tells what is wrong.
  } catch (const DataError&) {
    return {};
  }
  return findings;
}

}  // namespace shardwave
