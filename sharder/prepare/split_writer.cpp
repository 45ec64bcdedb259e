#include "shardwave/sharder/prepare/split_writer.h"

#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

SplitWriter::SplitWriter(FileSystem& fs, std::filesystem::path folder, std::string name,
                         const PrepareOptions& options)
    : fs_(fs), folder_(std::move(folder)), name_(std::move(name)), options_(options) {
  if (name_.empty() || name_.starts_with('.') ||
      name_.find_first_of(std::string("/\0", 2)) != std::string::npos) {
    throw DataError({}, fmt::format("the split '{}' cannot be part of a file's name", name_), "rename it");
  }
}

SplitWriter::OpenShards& SplitWriter::open_shards() {
  if (open_) return *open_;
  return open_.emplace(fs_, folder_ / fmt::format("{}-{:05}", name_, audio_shards_.size()));
}

void SplitWriter::append(Bytes audio) { open_shards().audio.append(audio); }

void SplitWriter::end_row(const AudioFormat& format, const Json& metas) {
  OpenShards& shards = open_shards();
  shards.audio.end_row(format);
  shards.metas.append(bytes_of(to_text(metas) + "\n"));
  shards.metas.end_row();
  for (const auto& [field, value] : metas.items()) {
    filled_[field] = filled_.value(field, std::uint64_t{0}) + (value.is_null() ? 0 : 1);
  }
  ++rows_;
  if (shards.audio.bytes() >= options_.shard_bytes) commit_shards();
}

void SplitWriter::drop_row() {
  if (open_) open_->audio.drop_row();
}

void SplitWriter::commit_shards() {
  if (open_ && open_->audio.rows() > 0) {
    audio_shards_.push_back(open_->audio.commit());
    metas_shards_.push_back(open_->metas.commit());
  }
  open_.reset();
}

Json SplitWriter::finish(const std::string& group_field) {
  commit_shards();
  const Json audio{{"storage", "shards"},
                   {"encoding", codec_name(layout_of(options_.encoding))},
                   {"shards", audio_shards_}};
  return {{"rows", rows_},
          {"group_field", group_field},
          {"metas", {{"storage", "shards"}, {"fields", filled_}, {"shards", metas_shards_}}},
          {"columns", {{"audio", audio}}}};
}

}  // namespace shardwave
