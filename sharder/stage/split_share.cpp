#include "shardwave/sharder/stage/split_share.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/dataio/io/noting_storage.h"

namespace shardwave {
namespace {

/// As the trainers that shard by themselves have it: in float64, with ties going to the even number.
std::uint64_t edge_of(int node, int nodes, std::uint64_t rows) {
  return static_cast<std::uint64_t>(
      std::nearbyint(static_cast<double>(node) / nodes * static_cast<double>(rows)));
}

}  // namespace

SplitShare::SplitShare(Dataset dataset, const StageOptions& options, Share node)
    : dataset_(std::move(dataset)),
      columns_(options.columns.empty() ? dataset_.column_names() : options.columns) {
  const std::uint64_t whole = dataset_.rows();
  rows_ = fewest_rows_ = whole;
  if (dataset_.split() != "train") return;
  node_ = node;
  if (std::cmp_less(whole, node.count)) {
    throw UsageError({.file = dataset_.source()},
                     fmt::format("has {} rows to train on, too few for {} nodes", whole, node.count),
                     "use fewer nodes");
  }
  const auto rows_of = [&](int index) {
    return edge_of(index + 1, node.count, whole) - edge_of(index, node.count, whole);
  };
  for (int index = 0; index < node.count; ++index) fewest_rows_ = std::min(fewest_rows_, rows_of(index));
  first_ = edge_of(node.index, node.count, whole);
  rows_ = rows_of(node.index);
  shuffle_seed_ = options.shuffle_seed;
  if (!shuffle_seed_) return;
  const Permutation deal(whole, RandomKey(*shuffle_seed_).with("stage"));
  for (std::uint64_t i = 0; i < rows_; ++i) dealt_.push_back(deal(first_ + i));
  std::ranges::sort(dealt_);
}

StagedSplit SplitShare::summary() const {
  return {dataset_.split(), rows_, dataset_.rows(), shuffle_seed_ ? std::nullopt : std::optional(first_)};
}

std::uint64_t SplitShare::identity() const {
  std::uint64_t identity = checksum(fmt::format("{} {} {} {}", dataset_.split(), node_.count,
                                                shuffle_seed_.has_value(), shuffle_seed_.value_or(0)),
                                    dataset_.metas().identity());
  for (const std::string& name : columns_)
    identity = checksum(fmt::format("{} {}", name, dataset_.column(name).identity()), identity);
  return identity;
}

void SplitShare::describe(Json& section) const {
  section["rows"] = rows_;
  section.erase("share");
  if (dataset_.split() != "train") return;
  Json& share = section["share"] = {{"node_rank", node_.index},
                                    {"nodes", node_.count},
                                    {"whole_rows", dataset_.rows()},
                                    {"fewest_rows", fewest_rows_},
                                    {"identity", to_hex(identity())}};
  share[shuffle_seed_ ? "shuffle_seed" : "first_row"] = shuffle_seed_.value_or(first_);
}

std::vector<std::string> SplitShare::source_files() const {
  std::set<std::string> files;
  if (std::filesystem::is_regular_file(dataset_.source())) files.insert(dataset_.source());
  if (const FileLayout& layout = dataset_.layout(); !layout.description.empty()) {
    const Json section = Json::parse(layout.description);
    if (const Json metas = section.value("metas", Json()); metas.is_string())
      files.insert(layout.folder / metas.get<std::string>());
    for (const Json& column : section.value("columns", Json::object())) {
      if (column.contains("path")) files.insert(layout.folder / column["path"].get<std::string>());
    }
  }
  // Other kinds of source do not list their files, so some rows are asked for theirs.
  const std::uint64_t samples = std::min<std::uint64_t>(rows_, 256);
  const NotingStorage noting(local_storage());
  for (const std::string& name : columns_) {
    const Column& column = dataset_.column(name);
    for (std::uint64_t i = 0; i < samples; ++i) {
      const std::uint64_t sampled = row(i * rows_ / samples);
      naming_row(sampled, [&] { column.will_read(sampled, noting); });
    }
  }
  for (const CellRange& range : noting.ranges()) files.insert(range.cell.file);
  return {files.begin(), files.end()};
}

std::uint64_t SplitShare::fingerprint() const {
  std::uint64_t fingerprint = identity() + static_cast<std::uint64_t>(node_.index);
  for (const std::string& name : columns_) {
    if (const FileTable* files = dataset_.column(name).files())
      fingerprint = checksum(record_bytes(files->version()), fingerprint);
  }
  // A sum, since their order depends on the mount point.
  for (const std::string& file : source_files()) {
    if (!file.ends_with(".json")) fingerprint += checksum(record_bytes(stamp_of(file).value_or(FileStamp{})));
  }
  return fingerprint;
}

}  // namespace shardwave
