#include <fmt/core.h>

#include <filesystem>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/described/description.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/shard/shard_columns.h"
#include "shardwave/dataio/sources/kinds.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

template <class Read>
auto reading(const fs::path& file, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    throw DataError({.file = file}, fmt::format("is malformed ({})", error.what()),
                    "prepare the dataset anew");
  }
}

Table open_split(const fs::path& file, const Json& split, const OpenOptions& options) {
  const fs::path folder = fs::absolute(file).parent_path();
  std::vector<FieldSummary> fields;
  for (const auto& [name, filled] : split.at("metas").at("fields").items()) fields.push_back({name, filled});
  Table table{.format = "prepared",
              .metas = open_shard_metas(folder, split.at("metas").at("shards"), fields, options),
              .group_field = split.value("group_field", "")};
  for (const auto& [name, column] : split.at("columns").items()) {
    const std::vector<ShardInfo> shards = column.at("shards");
    const PcmEncoding encoding = parse_pcm_encoding(column.at("encoding").get<std::string>());
    table.columns.push_back({name, [=] { return open_shard_audio(folder, shards, encoding, options); }});
  }
  return table;
}

}  // namespace

std::optional<Source> recognise_described(const Candidate& candidate, const OpenOptions& options) {
  fs::path file = candidate.path;
  if (candidate.kind == Candidate::Kind::kFolder) {
    if (!stamp_of(file / kDescriptionName) && stamp_of(file / kUnfinishedMarkerName)) {
      throw DataError({.file = file}, "is still being prepared, or `prepare` was stopped",
                      "run the same `shardwave prepare` again");
    }
    file /= kDescriptionName;
  }
  if (file.filename() != kDescriptionName || !stamp_of(file)) return std::nullopt;
  const Json description = parse_json(read_text_file(file), file);
  check_format(description, kDescriptionFormat, kDescriptionVersion, file);
  Source source{.splits = {}, .open_split = [=] {
                  return reading(file, [&] {
                    return open_split(file, description.at("splits").at(options.split), options);
                  });
                }};
  reading(file, [&] {
    for (const auto& split : description.at("splits").items()) source.splits.push_back(split.key());
  });
  return source;
}

}  // namespace shardwave
