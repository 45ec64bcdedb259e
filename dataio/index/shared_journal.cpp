#include "shardwave/dataio/index/shared_journal.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <tuple>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/io/stand_in_locks.h"

namespace shardwave {
namespace {

using JournalSlot = SharedJournal::Slot;

struct JournalHeader {
  static constexpr std::uint64_t kMagic = 0x31'4C'4E'52'4A'57'53'89;  // "\x89SWJRNL1"; the 1 is the version.
  std::uint64_t magic = kMagic;
  std::uint64_t version = 0;
  std::uint64_t count = 0;
  /// So that no slot crosses a page.
  std::uint64_t unused = 0;
};

std::uint64_t slot_offset(std::uint64_t number) {
  return sizeof(JournalHeader) + (number * sizeof(JournalSlot));
}

std::optional<JournalHeader> journal_header_of(const File& file) {
  JournalHeader header{.magic = 0};
  file.read_some(0, std::as_writable_bytes(std::span(&header, 1)));
  const std::uint64_t size = file.stamp().size;
  const bool is_whole = header.count < size && slot_offset(header.count) <= size;
  return header.magic == JournalHeader::kMagic && is_whole ? std::optional(header) : std::nullopt;
}

/// By key. None if there is no such journal.
std::vector<JournalSlot> filled_slots_of(const SharedJournal& journal) {
  std::vector<JournalSlot> slots =
      journal.slots(0, journal_header_of(journal.file()).value_or(JournalHeader{}).count);
  std::erase_if(slots, [](const JournalSlot& slot) { return slot.key == 0; });
  std::ranges::sort(slots, {}, &JournalSlot::key);
  return slots;
}

std::optional<File> open_if_possible(const std::filesystem::path& path, int flags) {
  try {
    return File(path, flags | O_NONBLOCK);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<File> SharedJournal::find_file(const std::filesystem::path& path, const WorkItems& items) {
  std::optional<File> file = open_if_possible(path, O_RDWR);
  const std::optional<JournalHeader> header = file ? journal_header_of(*file) : std::nullopt;
  if (header && header->version == items.version && header->count == items.count) return file;
  return std::nullopt;
}

void SharedJournal::fill_file(const File& file, const WorkItems& items,
                              std::span<const std::filesystem::path> earlier,
                              const std::function<bool(std::string_view value)>& worth_keeping) {
  file.write(0, record_bytes(JournalHeader{.version = items.version, .count = items.count}));
  file.truncate(slot_offset(items.count));
  for (const std::filesystem::path& path : earlier) {
    std::optional<File> opened = open_if_possible(path, O_RDONLY);
    if (!opened) continue;
    const SharedJournal from(std::move(*opened));
    const std::vector<Slot> slots = filled_slots_of(from);
    SharedJournal to(File(file.path(), O_RDWR));
    for_each_waiting(slots.empty() ? 0 : items.count, [&](std::uint64_t number) {
      const std::uint64_t key = items.key_of(number);
      const auto slot = std::ranges::lower_bound(slots, key, {}, &Slot::key);
      if (slot == slots.end() || slot->key != key || to.slots(number, 1)[0].key == key) return;
      if (const auto value = from.value_in(*slot); value && worth_keeping(*value))
        to.add(number, key, *value);
    });
  }
}

std::vector<JournalSlot> SharedJournal::slots(std::uint64_t first, std::uint64_t count) const {
  std::vector<Slot> slots(count);
  try {
    file_.read_some(slot_offset(first), std::as_writable_bytes(std::span(slots)));
  } catch (const IoError&) {
    return std::vector<Slot>(count);  // NFS takes a replaced journal from under its readers.
  }
  return slots;
}

std::optional<std::string> SharedJournal::value_in(const Slot& slot) const {
  try {
    // A damaged slot must not ask for all memory.
    if (slot.size > (1U << 20U) && slot.size > file_.stamp().size) return std::nullopt;
    std::string value(slot.size, '\0');
    file_.read(slot.offset, std::as_writable_bytes(std::span(value)));
    if (checksum(value, slot.key) == slot.checksum) return value;
  } catch (const IoError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void SharedJournal::add(std::uint64_t number, std::uint64_t key, std::string_view value) {
  const Slot slot{key, reserve(value.size()), value.size(), checksum(value, key)};
  file_.write(slot.offset, bytes_of(value));
  file_.write(slot_offset(number), record_bytes(slot));
}

std::uint64_t SharedJournal::reserve(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (size > end_ - next_) {
    // More at a time as the work goes on, so that nodes seldom meet at the end of the file.
    const std::uint64_t wanted =
        std::max(size, std::clamp<std::uint64_t>(reserved_bytes_ / 4, 512, 1U << 20U));
    try {
      std::ignore = file_.lock(std::chrono::seconds(1), 0, 1);
    } catch (const NoLocks&) {  // NOLINT(bugprone-empty-catch): the lock only saves work.
    }
    const auto unlock = [](const File* file) { file->unlock(0, 1); };
    const std::unique_ptr<const File, decltype(unlock)> locked(&file_);
    const std::uint64_t start = file_.stamp().size;
    file_.write(start + wanted - 1, record_bytes(std::byte{}));
    next_ = start;
    end_ = start + wanted;
    reserved_bytes_ += wanted;
  }
  return std::exchange(next_, next_ + size);
}

}  // namespace shardwave
