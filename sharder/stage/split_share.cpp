#include "shardwave/sharder/stage/split_share.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"

namespace shardwave {
namespace {

/// As the trainers that shard by themselves have it: in float64, with ties going to the even number.
std::uint64_t edge_of(int node, int nodes, std::uint64_t rows) {
  return static_cast<std::uint64_t>(
      std::nearbyint(static_cast<double>(node) / nodes * static_cast<double>(rows)));
}

/// Held-out splits go whole to every node. So do those that 0.1.0 knew by another name than "train".
bool is_divided(const Dataset& split) {
  return split.split() == "train" ||
         (names_a_training_split(split.split()) && !split.old_rows_option().empty());
}

}  // namespace

SplitShare::SplitShare(Dataset dataset, const StageOptions& options, Share node)
    : dataset_(std::move(dataset)),
      columns_(options.columns.empty() ? dataset_.column_names() : options.columns),
      state_(state_of(dataset_, columns_)) {
  const std::uint64_t whole = dataset_.rows();
  rows_ = fewest_rows_ = whole;
  if (!is_divided(dataset_)) return;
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
  for (const std::string& name : columns_) {
    const Column& column = dataset_.column(name);
    // The labels in a folder are no part of its identity.
    if (dataset_.traits().is_listing && column.as_text() != nullptr && column.files() == nullptr) continue;
    identity = with_part(identity, name, column.identity());
  }
  return identity;
}

void SplitShare::describe(Json& section) const {
  section["rows"] = rows_;
  section.erase("share");
  if (!is_divided(dataset_)) return;
  Json& share = section["share"] = {{"node_rank", node_.index},
                                    {"nodes", node_.count},
                                    {"whole_rows", dataset_.rows()},
                                    {"fewest_rows", fewest_rows_},
                                    {"identity", to_hex(identity())}};
  share[shuffle_seed_ ? "shuffle_seed" : "first_row"] = shuffle_seed_.value_or(first_);
}

std::uint64_t SplitShare::fingerprint() const {
  return checksum(record_bytes(node_), identity() ^ state_.version);
}

}  // namespace shardwave
