#include "shardwave/dataio/shard/shard_writer.h"

#include "shardwave/dataio/core/json.h"

namespace shardwave {

ShardWriter::ShardWriter(FileSystem& fs, const std::filesystem::path& path)
    : name_(path.filename()), file_(fs, path) {}

void ShardWriter::append(Bytes bytes) {
  file_.append(bytes);
  row_checksum_.add(bytes);
}

void ShardWriter::end_row(const AudioFormat& format) {
  entries_.push_back({.offset = row_start_,
                      .size = file_.size() - row_start_,
                      .checksum = row_checksum_.value(),
                      .frames = format.frames,
                      .sample_rate_hz = format.sample_rate_hz,
                      .channels = format.channels});
  row_start_ = file_.size();
  row_checksum_ = {};
}

void ShardWriter::drop_row() {
  file_.shrink_to(row_start_);
  row_checksum_ = {};
}

ShardInfo ShardWriter::commit() {
  const Bytes entries = std::as_bytes(std::span(entries_));
  const ShardFooter footer{.rows = rows(), .entries_checksum = checksum(entries)};
  file_.append(entries);
  file_.append(record_bytes(footer));
  file_.commit();
  return {.path = name_, .rows = rows(), .bytes = bytes(), .checksum = to_hex(footer.entries_checksum)};
}

}  // namespace shardwave
