#include "shardwave/sharder/cache/readers.h"

#include <algorithm>
#include <array>

#include "shardwave/dataio/core/error.h"
#include "shardwave/sharder/cache/layout.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostReaders = 512;

struct Entry {
  std::uint64_t job = 0;
  std::int64_t step = 0;
  /// 0: none.
  std::uint64_t limit_bytes = 0;
  std::uint64_t check = 0;

  std::uint64_t right_check() const { return checksum(record_bytes(*this).first(offsetof(Entry, check))); }
};

void lower(std::optional<std::uint64_t>& limit, std::uint64_t other) {
  limit = std::min(limit.value_or(other), other);
}

}  // namespace

RunningReaders running_readers(const File& readers_file) {
  std::array<Entry, kMostReaders> entries;
  const std::size_t bytes = readers_file.read_some(0, std::as_writable_bytes(std::span(entries)));
  RunningReaders running;
  for (std::size_t i = 0; i < bytes / sizeof(Entry); ++i) {
    const Entry& entry = entries[i];
    if (entry.check != entry.right_check() || !readers_file.is_locked_by_another(i * sizeof entry, 1))
      continue;
    std::int64_t& step = running.step_of_job.try_emplace(entry.job, entry.step).first->second;
    step = std::min(step, entry.step);
    if (entry.limit_bytes > 0) lower(running.limit_bytes, entry.limit_bytes);
  }
  return running;
}

Reader::Reader(const CacheFolder& folder, std::optional<std::uint64_t> limit_bytes)
    : fs_(folder.fs()),
      limit_bytes_(limit_bytes),
      own_(folder.open(kReadersName)),
      watching_(folder.open(kReadersName)) {
  for (std::uint64_t i = 0; i < kMostReaders && !offset_; ++i) {
    if (own_.lock({}, i * sizeof(Entry), 1)) offset_ = i * sizeof(Entry);
  }
  announce(0, 0);
}

void Reader::announce(std::uint64_t job, std::int64_t step) const {
  Entry entry{.job = job, .step = step, .limit_bytes = limit_bytes_.value_or(0)};
  entry.check = entry.right_check();
  try {
    if (offset_) fs_.write(own_, *offset_, record_bytes(entry));
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): it only guides eviction, and a full disk is
                              // reported elsewhere.
  }
}

RunningReaders Reader::all() const {
  RunningReaders running = running_readers(watching_);
  if (limit_bytes_) lower(running.limit_bytes, *limit_bytes_);
  return running;
}

}  // namespace shardwave
