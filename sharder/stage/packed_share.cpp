#include <memory>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/sharder/prepare/row_encoder.h"
#include "shardwave/sharder/stage/copies.h"

namespace shardwave {
namespace {

/// Samples that are cut from a longer file have no bytes of their own to keep.
Encoding exact_encoding(const SplitShare& share) {
  for (const std::string& name : share.columns()) {
    const auto* audio = share.dataset().column(name).as_audio();
    for (std::uint64_t i = 0; audio != nullptr && i < share.rows(); ++i) {
      if (!is_whole_cell(*audio, share.row(i))) return Encoding::kFloat32;
    }
  }
  return Encoding::kKeep;
}

}  // namespace

PackedShare plan_shards(const StageContext& context, const SplitShare& share) {
  const auto options = std::make_shared<PrepareOptions>(
      PrepareOptions{.columns = share.columns(), .encoding = exact_encoding(share)});
  const SourceSplit split(share.dataset(), *options);
  std::uint64_t bytes = 0;
  for (std::uint64_t i = 0; i < share.rows(); ++i)
    bytes += static_cast<std::uint64_t>(split.packed_bytes(share.row(i)));
  // `split` points to the options.
  const auto write = [&context, &share, options, split, bytes](FileSystem& fs, const auto& count_bytes) {
    SplitWriter writer(fs, context.folder, share.dataset().split(), 0, split.column_names());
    const auto encode = [&](std::uint64_t i) {
      return encode_row(split, {share.row(i)}, context.storage, context.scratch);
    };
    ordered_for(share.rows(), 1, encode, [&](std::uint64_t, const EncodedRow& row) {
      writer.add(row.cells, &row.metas);
      count_bytes(bytes / share.rows());
    });
    Json section = split.empty_section();
    add_to_split(section, writer.commit());
    share.describe(section);
    return section;
  };
  return {shard_names(share.dataset().split(), 0, split.column_names()), bytes, write};
}

}  // namespace shardwave
