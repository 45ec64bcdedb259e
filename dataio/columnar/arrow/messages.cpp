#include "shardwave/dataio/columnar/arrow/messages.h"

#include <algorithm>
#include <optional>
#include <string>

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {
namespace {

constexpr std::string_view kArrowMagic = "ARROW1";

/// Empty for the mark that ends a stream.
std::optional<ArrowMessage> read_message(const ByteSource& file, std::uint64_t offset) {
  constexpr std::uint64_t kUsualBytes = 4096;
  range_within(offset, 0, file.size());
  const Block start = read_block(file, {offset, std::min(kUsualBytes, file.size() - offset)});
  // Writers before Arrow 0.15 put nothing before the size.
  const std::uint64_t before = start.bytes.starts_with("\xFF\xFF\xFF\xFF") ? 8 : 4;
  const std::uint64_t size = little_endian(part_in(start.bytes, before - 4, 4));
  if (size == 0) return std::nullopt;
  require(size <= kMaxMetadataBytes, "a message states an impossible size");
  const Block metadata = before + size <= start.bytes.size() ? start.part(before, size)
                                                             : read_block(file, {offset + before, size});
  const FlatTable message = FlatTable::root_of(metadata.bytes);
  return ArrowMessage{
      static_cast<ArrowMessage::Type>(message.number(1, 1)), message.table(2), metadata,
      range_within(offset + before + size, static_cast<std::uint64_t>(message.number(3, 8)), file.size())};
}

void read_by_footer(const ByteSource& file, const std::function<void(const ArrowMessage&)>& take) {
  constexpr std::uint64_t kEndBytes = 4 + kArrowMagic.size();
  constexpr std::uint64_t kBlockBytes = 24;
  const std::uint64_t size = little_endian(file.read_text(file.size() - kEndBytes, 4));
  require(size <= std::min(kMaxMetadataBytes, file.size() - kEndBytes), "its footer is longer than it");
  const Block metadata = read_block(file, {file.size() - kEndBytes - size, size});
  const FlatTable footer = FlatTable::root_of(metadata.bytes);
  take({ArrowMessage::Type::kSchema, footer.table(1), metadata});
  // The dictionaries, and then the batches.
  for (const int field : {2, 3}) {
    std::uint64_t end = 0;
    for (Cursor blocks(footer.items(field, kBlockBytes)); !blocks.is_done();) {
      const std::uint64_t offset = little_endian(blocks.take(kBlockBytes));
      const std::optional<ArrowMessage> message = offset >= end ? read_message(file, offset) : std::nullopt;
      if (!message) throw_damaged("its footer lists a batch that is not there");
      end = message->body.end();
      take(*message);
    }
  }
}

}  // namespace

void for_each_message(const ByteSource& file, const std::function<void(const ArrowMessage&)>& take) {
  if (file.size() > 2 * kArrowMagic.size() &&
      file.read_text(file.size() - kArrowMagic.size(), 8) == kArrowMagic) {
    read_by_footer(file, take);
    return;
  }
  require(file.read_text(0, kArrowMagic.size()) != kArrowMagic, "it lacks the footer of an Arrow file");
  for (std::uint64_t offset = 0; offset < file.size();) {
    const std::optional<ArrowMessage> message = read_message(file, offset);
    if (!message) return;
    take(*message);
    offset = message->body.end();
  }
}

}  // namespace shardwave::columnar
