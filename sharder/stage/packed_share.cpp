#include "shardwave/sharder/stage/packed_share.h"

#include <algorithm>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/sharder/prepare/row_encoder.h"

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

PackedShare::PackedShare(const StageContext& context, const SplitShare& share)
    : context_(context),
      share_(share),
      options_{.columns = share.columns(), .encoding = exact_encoding(share)},
      split_(share.dataset(), options_) {
  for (std::uint64_t i = 0; i < share.rows(); ++i)
    bytes_ += static_cast<std::uint64_t>(split_.packed_bytes(share.row(i)));
}

std::vector<std::string> PackedShare::names() const {
  return shard_names(share_.dataset().split(), 0, split_.column_names());
}

Json PackedShare::write(FileSystem& fs, const std::function<void(std::uint64_t)>& count_bytes) const {
  SplitWriter writer(fs, context_.folder, share_.dataset().split(), 0, split_.column_names());
  const auto encode = [&](std::uint64_t i) {
    return encode_row(split_, {share_.row(i)}, context_.storage, context_.scratch);
  };
  ordered_for(share_.rows(), 1, encode, [&](std::uint64_t, const EncodedRow& row) {
    writer.add(row.cells, &row.metas);
    count_bytes(bytes_ / share_.rows());
  });
  Json section = split_.empty_section();
  add_to_split(section, writer.commit());
  share_.describe(section);
  return section;
}

}  // namespace shardwave
