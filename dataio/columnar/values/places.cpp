#include "shardwave/dataio/columnar/values/places.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/columnar/values/snappy_value.h"
#include "shardwave/dataio/io/cell_source.h"

namespace shardwave::columnar {
namespace {

/// A place starts with one of these.
enum class PlaceForm : std::uint8_t { kInFile, kSnappy, kInPage, kAfterHead };

class ValueInPage : public CellSource {
 public:
  ValueInPage(ByteSourcePtr file, const StoredPage& page, Range value, const PageMemory& memory)
      : CellSource({.file = file->name(), .offset = value.offset, .size = value.size}),
        file_(std::move(file)),
        page_(page),
        memory_(memory) {}

  void will_read(std::uint64_t /*offset*/, std::uint64_t /*size*/) const override {
    file_->will_read(page_.stored.offset, page_.stored.size);
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    in_file(name(), [&] {
      if (!decoded_.owner) decoded_ = memory_.page(*file_, page_);
      std::memcpy(out.data(), part_in(decoded_.bytes, cell().offset + offset, out.size()).data(), out.size());
    });
  }

  ByteSourcePtr file_;
  StoredPage page_;
  const PageMemory& memory_;
  mutable std::mutex mutex_;
  mutable Block decoded_;
};

class ValueAfterHead : public CellSource {
 public:
  ValueAfterHead(std::string_view head, ByteSourcePtr rest)
      : CellSource({.file = rest->name(), .size = head.size() + rest->size()}),
        head_(head),
        rest_(std::move(rest)) {}

  void will_read(std::uint64_t offset, std::uint64_t size) const override {
    rest_->will_read(offset - std::min<std::uint64_t>(offset, head_.size()), size);
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::uint64_t passed = std::min<std::uint64_t>(offset, head_.size());
    const std::uint64_t taken = std::min(out.size(), head_.size() - passed);
    std::memcpy(out.data(), &head_[passed], taken);
    rest_->read(offset - passed, out.subspan(taken));
  }

  std::string head_;
  ByteSourcePtr rest_;
};

Range take_range(Cursor& in) { return {in.varint(), in.varint()}; }

}  // namespace

std::string place_in_file(Range range) {
  std::string place;
  put_varints(place, PlaceForm::kInFile, range.offset, range.size);
  return place;
}

std::string place_after(std::string_view head, std::string_view place) {
  if (head.empty()) return std::string(place);
  std::string longer;
  put_varints(longer, PlaceForm::kAfterHead);
  put_text(longer, head);
  return longer.append(place);
}

OpenPage::OpenPage(const StoredPage& page, Block stored)
    : page_(page), stored_(std::move(stored)), decoded_(decompress(page.codec, stored_, page.size)) {}

std::string OpenPage::place_of(std::string_view value) {
  if (value.empty()) return place_in_file({});
  const Range wanted{static_cast<std::uint64_t>(value.data() - decoded_.bytes.data()), value.size()};
  if (page_.codec == Codec::kNone) return place_in_file({page_.stored.offset + wanted.offset, wanted.size});
  if (page_.codec == Codec::kSnappy && !entries_) entries_.emplace(stored_.bytes, decoded_.bytes);
  const auto entries = entries_ ? entries_->find(wanted) : std::nullopt;
  std::string place;
  if (!entries) {
    put_varints(place, PlaceForm::kInPage, page_.stored.offset, page_.stored.size, page_.size, page_.codec,
                wanted.offset, wanted.size);
    return place;
  }
  put_varints(place, PlaceForm::kSnappy);
  for (const SnappyEntry& entry : *entries) {
    put_varints(place, page_.stored.offset + entry.stored.offset, entry.stored.size, entry.literal_bytes,
                entry.skipped, entry.size);
    put_text(place, entry.borrowed);
  }
  return place;
}

Block PageMemory::page(const ByteSource& file, const StoredPage& page) const {
  BySize& all = pages_.get();
  Recent<Entry>& alike =
      page.size <= (2U << 20U) ? all.small : (page.size <= (32U << 20U) ? all.large : all.huge);
  const std::shared_ptr<Entry> entry =
      alike.get(checksum(file.name(), page.stored.offset), [] { return std::make_shared<Entry>(); });
  const std::scoped_lock lock(entry->mutex);
  if (!entry->block.owner) entry->block = decompress(page.codec, read_block(file, page.stored), page.size);
  return entry->block;
}

ByteSourcePtr open_place(std::string_view place, const ByteSourcePtr& file, const PageMemory& memory) {
  Cursor in(place);
  const auto form = static_cast<PlaceForm>(in.byte());
  if (form == PlaceForm::kInFile) {
    const Range range = take_range(in);
    return part_of(file, range.offset, range.size, file->name());
  }
  if (form == PlaceForm::kInPage) {
    const StoredPage page{take_range(in), in.varint(), static_cast<Codec>(in.byte())};
    return std::make_shared<ValueInPage>(file, page, take_range(in), memory);
  }
  if (form == PlaceForm::kAfterHead) {
    const std::string_view head = in.text();
    return std::make_shared<ValueAfterHead>(head, open_place(in.rest(), file, memory));
  }
  std::vector<SnappyEntry> entries;
  while (!in.is_done())
    entries.push_back({take_range(in), in.varint(), in.varint(), in.varint(), std::string(in.text())});
  return open_snappy_value(file, std::move(entries));
}

}  // namespace shardwave::columnar
