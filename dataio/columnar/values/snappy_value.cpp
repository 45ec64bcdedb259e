#include "shardwave/dataio/columnar/values/snappy_value.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {
namespace {

class SnappyValue : public ByteSource {
 public:
  SnappyValue(ByteSourcePtr file, std::vector<SnappyEntry> entries)
      : file_(std::move(file)), entries_(std::move(entries)), kept_entry_(entries_.size()) {
    starts_.reserve(entries_.size() + 1);
    starts_.push_back(0);
    for (const SnappyEntry& entry : entries_) starts_.push_back(starts_.back() + entry.size);
  }

  const std::string& name() const override { return file_->name(); }
  std::uint64_t size() const override { return starts_.back(); }

  void will_read(std::uint64_t offset, std::uint64_t length) const override {
    if (offset >= size() || length == 0) return;
    const Range stored = stored_for({offset, std::min(length, size() - offset)});
    file_->will_read(stored.offset, stored.size);
  }

 private:
  std::size_t entry_with(std::uint64_t offset) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1);
  }

  Range stored_for(Range wanted) const {
    const std::size_t first = entry_with(wanted.offset);
    const std::size_t last = entry_with(wanted.end() - 1);
    const std::uint64_t passed = entries_[first].is_verbatim() ? wanted.offset - starts_[first] : 0;
    const std::uint64_t spared = entries_[last].is_verbatim() ? starts_[last + 1] - wanted.end() : 0;
    const std::uint64_t start = entries_[first].stored.offset + passed;
    return {start, entries_[last].stored.end() - spared - start};
  }

  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    in_file(name(), [&] { fill(offset, out); });
  }

  void fill(std::uint64_t offset, std::span<std::byte> out) const {
    Range range;
    Block stored;
    for (std::size_t i = entry_with(offset); !out.empty(); ++i) {
      const SnappyEntry& entry = entries_[i];
      if (i != kept_entry_ && !stored.owner) {
        range = stored_for({offset, out.size()});
        stored = read_block(*file_, range);
      }
      if (i != kept_entry_ && !entry.is_verbatim())
        keep(i, part_in(stored.bytes, entry.stored.offset - range.offset, entry.stored.size));
      const std::uint64_t passed = offset - starts_[i];
      const std::uint64_t count = std::min(out.size(), entry.size - passed);
      const std::string_view part =
          entry.is_verbatim() ? part_in(stored.bytes, entry.stored.offset + passed - range.offset, count)
                              : kept_.bytes.substr(entry.skipped + passed, count);
      std::memcpy(out.data(), part.data(), count);
      out = out.subspan(count);
      offset += count;
    }
  }

  void keep(std::size_t number, std::string_view stored) const {
    const SnappyEntry& entry = entries_[number];
    auto [block, room] = new_block(entry.skipped + entry.size);
    entry.decode(stored, room);
    kept_ = std::move(block);
    kept_entry_ = number;
  }

  ByteSourcePtr file_;
  std::vector<SnappyEntry> entries_;
  std::vector<std::uint64_t> starts_;
  mutable std::mutex mutex_;
  /// The entry that was decoded last, since decoders go on in short reads.
  mutable std::size_t kept_entry_;
  mutable Block kept_;
};

}  // namespace

ByteSourcePtr open_snappy_value(ByteSourcePtr file, std::vector<SnappyEntry> entries) {
  return std::make_shared<SnappyValue>(std::move(file), std::move(entries));
}

}  // namespace shardwave::columnar
