#include "shardwave/dataio/index/index_writer.h"

#include <vector>

#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

constexpr std::size_t kSpillBytes = 4U << 20U;

}  // namespace

void SectionWriter::append(Bytes bytes) {
  buffer_ += text_of(bytes);
  if (buffer_.size() < kSpillBytes) return;
  if (!spill_) spill_ = File::temporary(spill_folder_);
  spill_->write(spilled_, bytes_of(buffer_));
  spilled_ += buffer_.size();
  buffer_.clear();
}

TextRef SectionWriter::add_text(std::string_view text) {
  const TextRef ref{.offset = size(), .size = text.size()};
  append(bytes_of(text));
  return ref;
}

void SectionWriter::copy_to(const std::function<void(Bytes)>& sink) const {
  if (spill_) {
    std::vector<std::byte> piece(kSpillBytes);
    for (std::uint64_t offset = 0; offset < spilled_; offset += piece.size()) {
      sink(std::span(piece).first(spill_->read_some(offset, piece)));
    }
  }
  sink(bytes_of(buffer_));
}

SectionWriter& IndexWriter::section(const std::string& name) {
  return sections_.try_emplace(name, spill_folder_).first->second;
}

void IndexWriter::finish(const Json& summary, const std::function<void(Bytes)>& sink) const {
  Json directory{{"sections", Json::object()}, {"summary", summary}};
  RunningChecksum body;
  const auto put = [&](Bytes bytes) {
    body.add(bytes);
    sink(bytes);
  };
  std::uint64_t offset = 0;
  for (const auto& [name, section] : sections_) {
    directory["sections"][name] = {offset, section.size()};
    const std::string padding(-section.size() % 8, '\0');
    section.copy_to(put);
    put(bytes_of(padding));
    offset += section.size() + padding.size();
  }
  directory["checksum"] = to_hex(body.value());
  const std::string text = to_text(directory);
  sink(bytes_of(text));
  sink(record_bytes(IndexFooter{.directory_bytes = text.size(), .directory_checksum = checksum(text)}));
}

}  // namespace shardwave
