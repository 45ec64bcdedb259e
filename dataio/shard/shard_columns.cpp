#include "shardwave/dataio/shard/shard_columns.h"

#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/shard/shard_set.h"

namespace shardwave {
namespace {

class ShardAudio : public AudioColumn {
 public:
  ShardAudio(ShardSet shards, PcmLayout layout)
      : shards_(std::move(shards)), layout_(layout), summary_(shards_.audio_summary()) {}

  std::uint64_t identity() const override { return shards_.identity(); }
  std::uint64_t stored_bytes() const override { return shards_.stored_bytes(); }
  const AudioSummary& summary() const override { return summary_; }

  AudioFormat format(std::uint64_t row) const override {
    const ShardEntry& entry = shards_.entry(row);
    return {.frames = entry.frames, .sample_rate_hz = entry.sample_rate_hz, .channels = entry.channels};
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    return open_pcm(storage.open(shards_.cell(row)), format(row), layout_);
  }

 private:
  ShardSet shards_;
  PcmLayout layout_;
  AudioSummary summary_;
};

class ShardMetas : public Metas {
 public:
  ShardMetas(ShardSet shards, std::vector<FieldSummary> fields)
      : shards_(std::move(shards)), fields_(std::move(fields)) {}

  std::uint64_t rows() const override { return shards_.rows(); }
  std::vector<FieldSummary> fields() const override { return fields_; }
  Place place(std::uint64_t row) const override { return {.file = shards_.cell(row).file, .row = row}; }
  std::uint64_t identity() const override { return shards_.identity(); }

  Json row(std::uint64_t row) const override {
    const Cell cell = shards_.cell(row);
    return naming_row(
        row, [&] { return parse_json(local_storage().open(cell)->read_text(0, cell.size), cell.file); });
  }

 private:
  ShardSet shards_;
  std::vector<FieldSummary> fields_;
};

}  // namespace

std::unique_ptr<AudioColumn> open_shard_audio(const std::filesystem::path& folder,
                                              std::vector<ShardInfo> shards, PcmEncoding encoding,
                                              const OpenOptions& options) {
  const PcmLayout layout = layout_of(encoding);
  return std::make_unique<ShardAudio>(ShardSet(folder, std::move(shards), codec_name(layout), options),
                                      layout);
}

std::shared_ptr<const Metas> open_shard_metas(const std::filesystem::path& folder,
                                              std::vector<ShardInfo> shards, std::vector<FieldSummary> fields,
                                              const OpenOptions& options) {
  return std::make_shared<ShardMetas>(ShardSet(folder, std::move(shards), "", options), std::move(fields));
}

}  // namespace shardwave
