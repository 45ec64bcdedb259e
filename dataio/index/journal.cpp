#include "shardwave/dataio/index/journal.h"

#include <fcntl.h>

namespace shardwave {
namespace {

struct EntryHeader {
  std::uint64_t key = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;  ///< Of the value, seeded with the key.
};

std::string read_value(const File& file, TextRef ref) {
  std::string value(ref.size, '\0');
  file.read(ref.offset, std::as_writable_bytes(std::span(value)));
  return value;
}

}  // namespace

Journal::Journal(const std::filesystem::path& path) {
  if (path.empty()) return;
  const File& file = file_.emplace(path, O_RDWR | O_CREAT);
  const std::uint64_t end = file.stamp().size;
  for (EntryHeader header; end - size_ >= sizeof header; size_ += sizeof header + header.size) {
    file.read(size_, std::as_writable_bytes(std::span(&header, 1)));
    const TextRef ref{.offset = size_ + sizeof header, .size = header.size};
    if (ref.size > end - ref.offset || checksum(read_value(file, ref), header.key) != header.checksum) break;
    earlier_[header.key] = ref;
  }
  file.truncate(size_);
}

std::optional<std::string> Journal::find(std::uint64_t key) const {
  const auto found = earlier_.find(key);
  if (found == earlier_.end()) return std::nullopt;
  return read_value(file_.value(), found->second);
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
