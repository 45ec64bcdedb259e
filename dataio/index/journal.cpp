#include "shardwave/dataio/index/journal.h"

#include <fcntl.h>

#include <utility>

namespace shardwave {
namespace {

struct EntryHeader {
  std::uint64_t key = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;  ///< Of the value, seeded with the key.
};

struct JournalEntry {
  std::uint64_t key = 0;
  std::string value;
};

/// Empty unless a whole and sound entry lies between `offset` and `end`. Where locks do not reach all nodes,
/// another builder may overwrite entries at any time.
std::optional<JournalEntry> read_entry(const File& file, std::uint64_t offset, std::uint64_t end) {
  EntryHeader header;
  if (end - offset < sizeof header ||
      file.read_some(offset, std::as_writable_bytes(std::span(&header, 1))) < sizeof header ||
      header.size > end - offset - sizeof header) {
    return std::nullopt;
  }
  JournalEntry entry{.key = header.key, .value = std::string(header.size, '\0')};
  const std::size_t size =
      file.read_some(offset + sizeof header, std::as_writable_bytes(std::span(entry.value)));
  if (size < header.size || checksum(entry.value, header.key) != header.checksum) return std::nullopt;
  return entry;
}

}  // namespace

Journal::Journal(const std::filesystem::path& path) {
  if (path.empty()) return;
  const File& file = file_.emplace(path, O_RDWR | O_CREAT);
  const std::uint64_t end = file.stamp().size;
  while (const std::optional<JournalEntry> entry = read_entry(file, size_, end)) {
    const std::uint64_t size = sizeof(EntryHeader) + entry->value.size();
    earlier_[entry->key] = {.offset = size_, .size = size};
    size_ += size;
  }
  file.truncate(size_);
}

std::optional<std::string> Journal::find(std::uint64_t key) const {
  const auto found = earlier_.find(key);
  if (found == earlier_.end()) return std::nullopt;
  const TextRef place = found->second;
  std::optional<JournalEntry> entry = read_entry(file_.value(), place.offset, place.offset + place.size);
  return entry && entry->key == key ? std::optional(std::move(entry->value)) : std::nullopt;
}

void Journal::add(std::uint64_t key, std::string_view value) {
  if (!file_ || earlier_.contains(key)) return;
  const EntryHeader header{.key = key, .size = value.size(), .checksum = checksum(value, key)};
  std::string entry(text_of(record_bytes(header)));
  entry += value;
  file_->write(size_, bytes_of(entry));
  size_ += entry.size();
}

}  // namespace shardwave
