#include "shardwave/sharder/cache/node_cache.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/cache/piece_reading.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t kMarkBytes = kPageBytes / 64;

void ignore_piece(const CellPiece& /*piece*/, Bytes /*bytes*/) {}

/// Only the eight bytes that a cell may leave unused lie between them.
bool touches(CellPieces run, const CellPiece& next) {
  return next.cell->address.column == run.back().cell->address.column &&
         next.position() - run.back().end_position() <= CellPiece::kHashBytes;
}

/// A batch is held, locked and fetched as one, and bounds the memory that this takes.
void for_each_batch(CellPieces pieces, const std::function<void(CellPieces)>& visit) {
  constexpr std::uint64_t kBatchBytes = 1U << 22U;
  const auto joins = [](CellPieces run, const CellPiece& next) {
    return touches(run, next) && next.end_position() - run.front().position() <= kBatchBytes;
  };
  for_each_run(pieces, joins, visit);
}

PageId first_page(CellPieces batch) {
  return {batch.front().cell->address.column, batch.front().position() / kPageBytes};
}

std::uint64_t page_count(CellPieces batch) {
  return ((batch.back().end_position() - 1) / kPageBytes) + 1 - first_page(batch).number;
}

/// The bits of HeldPages::filled that a piece answers for. A small one may have none.
std::pair<std::uint64_t, std::uint64_t> marks_of(const CellPiece& piece, PageId first) {
  const auto next_mark = [&](std::uint64_t position) {
    return (position - (first.number * kPageBytes) + kMarkBytes - 1) / kMarkBytes;
  };
  return {next_mark(piece.position()), next_mark(piece.end_position())};
}

}  // namespace

NodeCache::NodeCache(const std::filesystem::path& folder, const Storage& origin, CacheOptions options,
                     FileSystem& fs)
    : folder_(folder, fs),
      origin_(origin),
      observer_(std::move(options.observer)),
      table_(folder_, options.limit_bytes),
      fetches_(folder_.open(kFetchesName)) {}

ByteSourcePtr NodeCache::open(const Cell& cell) const {
  return open_in_pieces(cell, [this](CellPieces pieces, std::span<std::byte> out) {
    for_each_batch(pieces, [&](CellPieces batch) {
      read(batch, out.subspan(batch.front().offset() - pieces.front().offset()));
    });
  });
}

std::uint64_t NodeCache::limit_for(std::uint64_t capacity_bytes) {
  return kFixedCacheBytes + ((capacity_bytes + kPageBytes - 1) / kPageBytes * kSlotBytes);
}

/// Runs `work`, which uses the cache's files and not the origin, and carries on if those fail.
template <class Work>
void NodeCache::on_disk(const Work& work) const {
  try {
    work();
  } catch (const IoError& error) {
    if (resting_until_.exchange(Clock::now() + std::chrono::minutes(1)) == Clock::time_point()) {
      observer_.warn(
          fmt::format("the cache takes no more data for now, so the rest is read from the source ({}: {})",
                      error.place().file, error.finding()));
    }
  }
}

void NodeCache::announce(std::uint64_t job, std::int64_t step) const {
  table_.reader().announce(job, step);
  on_disk([&] { has_room_ = table_.has_room(); });
}

void NodeCache::note_shortage() const { ::futimens(fetches_.descriptor(), nullptr); }

bool NodeCache::had_shortage_within(std::chrono::milliseconds time) const {
  std::chrono::nanoseconds latest{};
  on_disk([&] { latest = std::chrono::nanoseconds(fetches_.stamp().modified_ns); });
  return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - latest) < time;
}

/// Reads the pieces of one cell straight into `out`, and returns those that are not intact.
std::vector<CellPiece> NodeCache::read_unlocked(CellPieces batch, std::span<std::byte> out) const {
  std::optional<HeldPages> seen;
  on_disk([&] { seen = table_.guess(first_page(batch), page_count(batch)); });
  if (!seen) return {batch.begin(), batch.end()};
  std::vector<std::uint64_t> hashes(batch.size());
  std::vector<std::span<std::byte>> parts;
  parts.reserve(2 * batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    parts.push_back(std::as_writable_bytes(std::span(&hashes[i], 1)));
    parts.push_back(out.subspan(i * kPieceBytes, batch[i].size()));
  }
  table_.store().read_apart(*seen->slots, batch.front().position() % kPageBytes, parts);
  std::vector<CellPiece> missing;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (batch[i].hash_of(parts[(2 * i) + 1]) != hashes[i]) missing.push_back(batch[i]);
  }
  return missing;
}

void NodeCache::read(CellPieces batch, std::span<std::byte> out) const {
  std::vector<CellPiece> missing = read_unlocked(batch, out);
  if (missing.empty()) return;
  const TakePiece take = copying_into(batch, out);
  std::optional<HeldPages> held = hold(missing, {});
  if (!held) {
    fetched_bytes_ += read_pieces(origin_, missing, take);
    return;
  }
  const std::optional<File> lock = lock_for_fetch(missing);
  on_disk([&] { missing = read_stored(missing, held->first, *held->slots, take); });
  fill(missing, *held, take);
}

bool NodeCache::is_marked_filled(CellPieces batch) const {
  std::optional<HeldPages> seen;
  on_disk([&] { seen = table_.guess(first_page(batch), page_count(batch)); });
  return seen && unfilled(batch, *seen).empty();
}

bool NodeCache::seems_to_have(const std::vector<CellRange>& ranges) const {
  bool has_all = true;
  for_each_batch(pieces_of(ranges), [&](CellPieces batch) { has_all = has_all && is_marked_filled(batch); });
  return has_all;
}

NodeCache::Hold NodeCache::fetch(const std::vector<CellRange>& ranges, const CacheUse& use,
                                 const std::function<bool(std::uint64_t)>& may_fetch) const {
  Hold kept;
  bool has_ended = false;
  for_each_batch(pieces_of(ranges), [&](CellPieces batch) {
    if (has_ended || (use.fits && has_room_ && is_marked_filled(batch))) return;
    std::optional<HeldPages> held = hold(batch, use);
    if (!held) {
      ++refusals_;
      return;
    }
    kept.push_back(held->slots);
    std::vector<CellPiece> missing = unfilled(batch, *held);
    if (missing.empty()) return;
    has_ended = !may_fetch(missing.back().end_position() - missing.front().position());
    if (has_ended) return;
    const std::optional<File> lock = lock_for_fetch(missing);
    on_disk([&] { table_.refresh(*held); });
    fill(unfilled(missing, *held), *held, ignore_piece);
  });
  return kept;
}

/// Hands over the pieces that are intact, and returns the others.
std::vector<CellPiece> NodeCache::read_stored(CellPieces pieces, PageId first, SlotStore::Slots slots,
                                              const TakePiece& take) const {
  std::vector<CellPiece> missing;
  for_each_run(pieces, touches, [&](CellPieces run) {
    thread_local std::vector<std::byte> buffer;
    const std::uint64_t start = run.front().position();
    const std::uint64_t size = run.back().end_position() - start;
    buffer.resize(std::max(buffer.size(), size));
    table_.store().read(slots, start - (first.number * kPageBytes), std::span(buffer).first(size));
    for (const CellPiece& piece : run) {
      const Bytes stored =
          Bytes(buffer).subspan(piece.position() - start, CellPiece::kHashBytes + piece.size());
      if (piece.is_intact(stored)) {
        take(piece, stored.subspan(CellPiece::kHashBytes));
      } else {
        missing.push_back(piece);
      }
    }
  });
  return missing;
}

/// Goes by the marks, which saves reading all that is there. If one lies, the read that follows mends it.
std::vector<CellPiece> NodeCache::unfilled(CellPieces batch, const HeldPages& held) const {
  std::vector<CellPiece> missing;
  std::vector<CellPiece> unmarked;
  for (const CellPiece& piece : batch) {
    const auto [mark, end] = marks_of(piece, held.first);
    if (mark == end) {
      unmarked.push_back(piece);
    } else if (((held.filled[mark / 64] >> (mark % 64)) & 1U) == 0) {
      missing.push_back(piece);
    }
  }
  on_disk([&] { unmarked = read_stored(unmarked, held.first, *held.slots, ignore_piece); });
  missing.insert(missing.end(), unmarked.begin(), unmarked.end());
  std::ranges::sort(missing, {}, &CellPiece::position);
  return missing;
}

std::optional<HeldPages> NodeCache::hold(CellPieces batch, const CacheUse& use) const {
  std::optional<HeldPages> held;
  if (Clock::now() >= resting_until_.load()) {
    on_disk([&] { held = table_.hold(first_page(batch), page_count(batch), use); });
  }
  return held;
}

/// The lock lasts until the file closes. Without it we fetch all the same, at worst what another does too.
std::optional<File> NodeCache::lock_for_fetch(CellPieces pieces) const {
  // Its holder may be stopped, or stuck on a source that would answer us.
  constexpr std::chrono::seconds kPatience(30);
  constexpr std::uint64_t kColumnSpacing = std::uint64_t{1} << 44U;
  const std::uint64_t start = pieces.front().position();
  const std::uint64_t offset =
      ((pieces.front().cell->address.column * kColumnSpacing) + start) % (std::uint64_t{1} << 62U);
  // A handle of its own, since locks on a shared one would not exclude our threads.
  std::optional<File> file;
  on_disk([&] {
    std::ignore = file.emplace(folder_.open(kFetchesName))
                      .lock(kPatience, offset, pieces.back().end_position() - start);
  });
  return file;
}

void NodeCache::fill(CellPieces pieces, HeldPages& held, const TakePiece& take) const {
  for_each_run(pieces, touches, [&](CellPieces run) {
    const std::uint64_t start = run.front().position();
    std::vector<std::byte> stored(run.back().end_position() - start);
    fetched_bytes_ += read_pieces(origin_, run, [&](const CellPiece& piece, Bytes bytes) {
      const std::uint64_t hash = piece.hash_of(bytes);
      std::memcpy(&stored[piece.position() - start], &hash, sizeof hash);
      std::memcpy(&stored[piece.position() - start + sizeof hash], bytes.data(), bytes.size());
      take(piece, bytes);
    });
    on_disk([&] {
      table_.store().write(*held.slots, start - (held.first.number * kPageBytes), stored);
      const std::uint64_t end = marks_of(run.back(), held.first).second;
      for (std::uint64_t mark = marks_of(run.front(), held.first).first; mark < end; ++mark) {
        held.filled[mark / 64] |= std::uint64_t{1} << (mark % 64);
      }
      table_.publish(held);
    });
  });
}

}  // namespace shardwave
