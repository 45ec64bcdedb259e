#include "shardwave/sharder/cache/page_table.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "shardwave/dataio/core/random.h"

namespace shardwave {

/// Has the table to itself, among threads and processes, unless it is false.
class PageTable::Turn {
 public:
  explicit Turn(PageTable& table) : table_(table), among_threads_(table.mutex_) {
    // A turn is short, so a holder who outlasts this was stopped, and nobody should wait for it twice.
    constexpr std::chrono::milliseconds kPatience(10'000);
    table.was_stuck_ = !table.records_.lock(table.was_stuck_ ? std::chrono::milliseconds() : kPatience);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { table_.records_.unlock(); }
  explicit operator bool() const { return !table_.was_stuck_; }

 private:
  PageTable& table_;
  std::scoped_lock<std::mutex> among_threads_;
};

PageTable::PageTable(const CacheFolder& folder, std::optional<std::uint64_t> limit_bytes)
    : fs_(folder.fs()),
      door_(folder.enter()),
      records_(folder.open(kSlotsName)),
      index_(folder),
      store_(folder),
      reader_(folder, limit_bytes) {
  // The reserve is a share of what the cache could take, and so the same for every later job.
  disk_slots_ = (slots() + (std::filesystem::space(folder.path()).available / kSlotBytes)) * 9 / 10;
}

std::uint64_t PageTable::slots() const { return records_.stamp().size / sizeof(Record); }

std::uint64_t PageTable::capacity_slots(const RunningReaders& running) const {
  if (!running.limit_bytes) return disk_slots_;
  return std::min(disk_slots_,
                  (std::max(*running.limit_bytes, kFixedCacheBytes) - kFixedCacheBytes) / kSlotBytes);
}

std::vector<PageTable::Record> PageTable::records(std::uint64_t first_slot, std::uint64_t count) const {
  std::vector<Record> found(count);
  const std::size_t bytes =
      records_.read_some(first_slot * sizeof(Record), std::as_writable_bytes(std::span(found)));
  found.resize(bytes / sizeof(Record));
  return found;
}

void PageTable::store_records(const std::vector<Placed>& placed) const {
  std::vector<Record> run;
  for (std::size_t i = 0; i < placed.size(); ++i) {
    run.push_back(placed[i].record);
    if (i + 1 < placed.size() && placed[i + 1].slot == placed[i].slot + 1) continue;
    fs_.write(records_, (placed[i].slot + 1 - run.size()) * sizeof(Record), std::as_bytes(std::span(run)));
    run.clear();
  }
}

std::vector<std::optional<PageTable::Placed>> PageTable::look_up(PageId first, std::uint64_t count) const {
  std::vector<std::optional<Placed>> found;
  while (found.size() < count) {
    const auto wanted = [&] { return PageId{first.column, first.number + found.size()}; };
    const std::size_t before = found.size();
    // Pages that were fetched together mostly lie together, which saves asking the index for each.
    if (std::optional<std::uint64_t> slot = index_.find(wanted())) {
      for (const Record& record : records(*slot, count - before)) {
        if (record.page != wanted()) break;
        found.emplace_back(Placed{(*slot)++, record});
      }
    }
    if (found.size() == before) found.emplace_back();
  }
  return found;
}

std::optional<HeldPages> PageTable::guess(PageId first, std::uint64_t count) const {
  HeldPages seen{.first = first};
  std::vector<std::uint64_t> slots;
  for (const std::optional<Placed>& placed : look_up(first, count)) {
    if (!placed) return std::nullopt;
    slots.push_back(placed->slot);
    seen.filled.push_back(placed->record.filled);
  }
  seen.slots = std::make_shared<const std::vector<std::uint64_t>>(std::move(slots));
  return seen;
}

std::optional<HeldPages> PageTable::hold(PageId first, std::uint64_t count, const CacheUse& use) {
  const Turn turn(*this);
  if (!turn) return std::nullopt;
  index_.refresh();
  const RunningReaders running = reader_.all();
  shrink_towards(capacity_slots(running));
  const std::vector<std::optional<Placed>> found = look_up(first, count);
  const auto missing =
      static_cast<std::uint64_t>(std::ranges::count(found, false, &std::optional<Placed>::has_value));
  std::vector<std::uint64_t> room = make_room(missing, found, running);
  if (room.size() < missing) return std::nullopt;

  HeldPages held{.first = first};
  std::vector<Placed> placed;
  std::vector<std::uint64_t> slots;
  auto free_slot = room.begin();
  for (std::uint64_t i = 0; i < count; ++i) {
    const PageId page{first.column, first.number + i};
    Record& record = placed.emplace_back(found[i] ? *found[i] : Placed{*free_slot++, {.page = page}}).record;
    if (use.job != 0) {
      record.job = use.job;
      record.next_step = use.next_step;
    }
    slots.push_back(placed.back().slot);
    held.filled.push_back(record.filled);
  }
  store_records(placed);
  for (std::uint64_t i = 0; i < count; ++i) {
    if (!found[i]) index_.insert(placed[i].record.page, slots[i]);
  }
  held.slots = store_.pin(std::move(slots));
  return held;
}

void PageTable::refresh(HeldPages& held) const {
  for (std::size_t i = 0; i < held.filled.size(); ++i) {
    for (const Record& record : records((*held.slots)[i], 1)) held.filled[i] |= record.filled;
  }
}

void PageTable::publish(const HeldPages& held) {
  const Turn turn(*this);
  if (!turn) return;
  std::vector<Placed> placed;
  for (std::size_t i = 0; i < held.filled.size(); ++i) {
    for (Record& record : records((*held.slots)[i], 1)) {
      record.filled |= held.filled[i];
      placed.push_back({(*held.slots)[i], record});
    }
  }
  store_records(placed);
}

/// Returns slots in rising order: `count` of them, or none.
std::vector<std::uint64_t> PageTable::make_room(std::uint64_t count,
                                                const std::vector<std::optional<Placed>>& spared,
                                                const RunningReaders& running) {
  if (count == 0) return {};
  const std::uint64_t capacity = capacity_slots(running);
  const std::uint64_t end = slots();
  const std::uint64_t fresh = std::min(count, std::max(capacity, end) - end);
  std::vector<Placed> victims;
  for (const Placed& candidate :
       fresh < count ? rank_for_eviction(std::min(capacity, end), running) : std::vector<Placed>()) {
    const auto is_candidate = [&](const std::optional<Placed>& own) {
      return own && own->slot == candidate.slot;
    };
    if (std::ranges::none_of(spared, is_candidate) && !store_.is_pinned(candidate.slot))
      victims.push_back(candidate);
    if (victims.size() + fresh == count) break;
  }
  if (victims.size() + fresh < count) return {};

  std::vector<std::uint64_t> room;
  for (const Placed& victim : victims) {
    index_.erase(victim.record.page);
    room.push_back(victim.slot);
  }
  std::ranges::sort(room);
  for (std::uint64_t i = 0; i < fresh; ++i) room.push_back(end + i);
  index_.grow_for(end + fresh);
  return room;
}

/// The slots below `end`, or a sample of them if they are many, with those needed latest first.
std::vector<PageTable::Placed> PageTable::rank_for_eviction(std::uint64_t end,
                                                            const RunningReaders& running) {
  constexpr std::uint64_t kRuns = 32;
  constexpr std::uint64_t kRunSlots = 64;
  std::vector<Placed> sample;
  for (std::uint64_t run = 0; run < kRuns; ++run) {
    const std::uint64_t first = run * end / kRuns;
    const std::uint64_t span = ((run + 1) * end / kRuns) - first;
    // Drawn beyond both ends and then clamped, so that the slots at the ends get their turn.
    const std::uint64_t drawn =
        std::max(RandomKey(++samples_drawn_).below(span + kRunSlots), kRunSlots) - kRunSlots;
    const std::uint64_t count = std::min(span, kRunSlots);
    std::uint64_t slot = first + std::min(drawn, span - count);
    for (const Record& record : records(slot, count)) sample.push_back({slot++, record});
  }
  for (Placed& placed : sample) {
    const auto job = running.step_of_job.find(placed.record.job);
    const bool is_wanted =
        placed.record.job != 0 && job != running.step_of_job.end() && placed.record.next_step >= job->second;
    placed.steps_until_use =
        is_wanted ? placed.record.next_step - job->second : std::numeric_limits<std::int64_t>::max();
  }
  std::ranges::sort(sample, {},
                    [](const Placed& placed) { return std::pair(-placed.steps_until_use, placed.slot); });
  return sample;
}

void PageTable::shrink_towards(std::uint64_t capacity) {
  const std::uint64_t before = slots();
  std::uint64_t end = before;
  while (end > capacity && !store_.is_pinned(end - 1)) --end;
  if (end == before) return;
  if (index_.clear_if_too_large_for(end)) {
    for (std::uint64_t slot = 0; slot < end; ++slot) {
      for (const Record& record : records(slot, 1)) index_.insert(record.page, slot);
    }
  } else {
    for (const Record& record : records(end, before - end)) index_.erase(record.page);
  }
  // The records go last, so that after a kill the next turn finds the work unfinished.
  store_.shrink_to(end);
  records_.truncate(end * sizeof(Record));
}

}  // namespace shardwave
