#include "shardwave/dataio/formats/shard/shard_writer.h"

#include <algorithm>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

ShardWriter::ShardWriter(FileSystem& fs, const std::filesystem::path& path)
    : name_(path.filename()), file_(fs, path) {}

void ShardWriter::append(Bytes bytes) {
  file_.append(bytes);
  row_checksum_.add(bytes);
  while (!bytes.empty()) {
    const Bytes part = bytes.first(std::min(bytes.size(), kPieceBytes - piece_.size()));
    bytes = bytes.subspan(part.size());
    if (part.size() < kPieceBytes) piece_ += text_of(part);
    if (part.size() < kPieceBytes && piece_.size() < kPieceBytes) return;
    piece_checksums_.push_back(checksum(piece_.empty() ? part : bytes_of(piece_)));
    piece_.clear();
  }
}

void ShardWriter::end_row(const AudioFormat& format, const SampleForm& form) {
  forms_.push_back(form);
  entries_.push_back({.offset = row_start_,
                      .size = file_.size() - row_start_,
                      .checksum = row_checksum_.value(),
                      .frames = format.frames,
                      .sample_rate_hz = format.sample_rate_hz,
                      .channels = format.channels});
  if (!piece_.empty()) piece_checksums_.push_back(checksum(piece_));
  for (std::uint64_t& piece : piece_checksums_) piece ^= entries_.back().checksum;
  if (piece_checksums_.size() > 1) file_.append(std::as_bytes(std::span(piece_checksums_)));
  row_start_ = file_.size();
  row_checksum_ = {};
  piece_.clear();
  piece_checksums_.clear();
}

ShardInfo ShardWriter::commit() {
  const bool has_forms = std::ranges::any_of(forms_, [](SampleForm form) { return form != SampleForm(); });
  std::string table(text_of(std::as_bytes(std::span(entries_))));
  if (has_forms) table += text_of(std::as_bytes(std::span(forms_)));
  const ShardFooter footer{.rows = rows(),
                           .entries_checksum = checksum(table),
                           .version = has_forms ? ShardFooter::kVersion : ShardFooter::kVersionWithoutForms};
  file_.append(bytes_of(table));
  file_.append(record_bytes(footer));
  file_.commit();
  return {.path = name_, .rows = rows(), .bytes = bytes(), .checksum = to_hex(footer.entries_checksum)};
}

}  // namespace shardwave
