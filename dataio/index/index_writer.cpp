#include "shardwave/dataio/index/index_writer.h"

#include <algorithm>
#include <vector>

#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

constexpr std::size_t kSpillBytes = 512U << 10U;

}  // namespace

void SectionWriter::append(Bytes bytes) {
  buffer_ += text_of(bytes);
  if (buffer_.size() < kSpillBytes) return;
  if (owner_ != nullptr && owner_->takes_directly(*this)) {
    owner_->put(bytes_of(buffer_));
  } else {
    if (!spill_) spill_ = File::temporary(spill_folder_);
    spill_->write(spilled_, bytes_of(buffer_));
  }
  spilled_ += buffer_.size();
  buffer_.clear();
}

TextRef SectionWriter::add_text(std::string_view text) {
  const TextRef ref{.offset = size(), .size = text.size()};
  append(bytes_of(text));
  return ref;
}

void SectionWriter::read(std::uint64_t offset, std::span<std::byte> out) const {
  const std::size_t on_disk = std::min(out.size(), spilled_ - std::min(offset, spilled_));
  if (on_disk > 0) spill_.value().read(offset, out.first(on_disk));
  if (on_disk == out.size()) return;
  std::ranges::copy(bytes_of(buffer_).subspan(offset + on_disk - spilled_, out.size() - on_disk),
                    out.subspan(on_disk).begin());
}

void SectionWriter::copy_to(const IndexSink& sink) const {
  if (spill_) {
    std::vector<std::byte> piece(kSpillBytes);
    for (std::uint64_t offset = 0; offset < spilled_; offset += piece.size()) {
      sink(std::span(piece).first(spill_->read_some(offset, piece)));
    }
  }
  sink(bytes_of(buffer_));
}

SectionWriter& IndexWriter::section(const std::string& name) {
  return sections_.try_emplace(name, spill_folder_, this).first->second;
}

bool IndexWriter::takes_directly(const SectionWriter& section) {
  if (leading_ == nullptr) leading_ = &section;
  return leading_ == &section;
}

void IndexWriter::put(Bytes bytes) {
  body_.add(bytes);
  sink_(bytes);
}

void IndexWriter::finish(const Json& summary) {
  Json directory{{"sections", Json::object()}, {"summary", summary}};
  std::uint64_t offset = 0;
  for (const bool leads : {true, false}) {
    for (const auto& [name, section] : sections_) {
      if ((&section == leading_) != leads) continue;
      directory["sections"][name] = {offset, section.size()};
      const std::string padding(-section.size() % 8, '\0');
      section.copy_to([&](Bytes bytes) { put(bytes); });
      put(bytes_of(padding));
      offset += section.size() + padding.size();
    }
  }
  directory["checksum"] = to_hex(body_.value());
  const std::string text = to_text(directory);
  sink_(bytes_of(text));
  sink_(record_bytes(IndexFooter{.directory_bytes = text.size(), .directory_checksum = checksum(text)}));
}

}  // namespace shardwave
