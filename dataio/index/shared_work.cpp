#include "shardwave/dataio/index/shared_work.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/index/build_lock.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/dataio/io/stand_in_locks.h"
#include "shardwave/dataio/io/temporary_names.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kSlotsAtOnce = 4096;

File journal_file_at(const Workplace& place, const WorkRequest& request) {
  const std::filesystem::path path = place.shelf.journal();
  const auto find = [&] { return SharedJournal::find_file(path, request.items); };
  make_folders(place.shelf.folder);
  put_label(place.shelf, place.label);
  if (std::optional<File> file = find()) return std::move(*file);
  const BuildLock lock(place.shelf.lock(), {});
  if (std::optional<File> file = find()) return std::move(*file);

  File fresh(temporary_path(path), O_RDWR | O_CREAT | O_TRUNC);
  const auto remove = [](const std::string* name) { ::unlink(name->c_str()); };
  const std::string name = fresh.path();
  const std::unique_ptr<const std::string, decltype(remove)> temporary(&name);
  std::vector earlier{path};
  if (!place.other.folder.empty()) earlier.push_back(place.other.journal());
  SharedJournal::fill_file(fresh, request.items, earlier, request.is_lasting);
  // Where the lock does not reach all nodes, another may have been quicker, and then all must use its
  // journal.
  if (::link(name.c_str(), path.c_str()) != 0 && !find()) real_file_system().rename(name, path);
  std::optional<File> file = find();
  return file ? std::move(*file) : std::move(fresh);
}

}  // namespace

/// One pass over a range of items. It goes by parts, which it claims with locks on the journal's bytes.
class SharedWork::Sweep {
 public:
  Sweep(const SharedWork& owner, std::uint64_t first, std::uint64_t end)
      : request_(owner.request_),
        journal_(owner.journal()),
        first_(first),
        end_(end),
        part_items_(std::clamp<std::uint64_t>(request_.items.count / 1024, 1, 64)) {
    // A file of its own, since a lock keeps out only other files.
    if (const std::filesystem::path& path = owner.opened().path; !path.empty())
      claims_ = SharedJournal::find_file(path, request_.items);
  }

  /// From any point on, so that processes seldom meet.
  std::vector<std::uint64_t> parts() const {
    if (first_ == end_) return {};
    std::vector<std::uint64_t> parts(((end_ - 1) / part_items_) - (first_ / part_items_) + 1);
    std::iota(parts.begin(), parts.end(), first_ / part_items_);
    std::ranges::rotate(parts, parts.begin() + (std::random_device()() % std::ssize(parts)));
    return parts;
  }

  std::uint64_t items_in(std::uint64_t part) const { return end_of(part) - start_of(part); }

  /// Returns the number of its items that are left to another process.
  std::uint64_t try_part(std::uint64_t part, bool heeds_claims, const std::stop_token& stop = {}) const {
    const std::uint64_t left = undone_in(part).size();
    if (left == 0 || (!claim(part) && heeds_claims)) return left;
    const auto release = [part](const File* claims) { claims->unlock(1 + part, 1); };
    const std::unique_ptr<const File, decltype(release)> claimed(claims_ ? &*claims_ : nullptr, release);
    for (const std::uint64_t number : undone_in(part)) {
      if (stop.stop_requested()) break;
      journal_.add(number, request_.items.key_of(number), request_.work(number));
    }
    return 0;
  }

 private:
  std::uint64_t start_of(std::uint64_t part) const { return std::max(first_, part * part_items_); }
  std::uint64_t end_of(std::uint64_t part) const { return std::min(end_, (part + 1) * part_items_); }

  std::vector<std::uint64_t> undone_in(std::uint64_t part) const {
    std::vector<std::uint64_t> numbers;
    std::uint64_t number = start_of(part);
    for (const SharedJournal::Slot& slot : journal_.slots(number, items_in(part))) {
      if (slot.key != request_.items.key_of(number)) numbers.push_back(number);
      ++number;
    }
    return numbers;
  }

  bool claim(std::uint64_t part) const {
    try {
      // The first byte is the journal's own.
      return !claims_ || claims_->lock({}, 1 + part, 1);
    } catch (const NoLocks&) {
      return true;  // A claim only saves work.
    }
  }

  const WorkRequest& request_;
  SharedJournal& journal_;
  std::uint64_t first_;
  std::uint64_t end_;
  std::uint64_t part_items_;
  std::optional<File> claims_;
};

IndexRequest SharedWork::index_request() const {
  return {.source = request_.source, .kind = request_.kind, .inputs = request_.items.version};
}

SharedWork::Opened& SharedWork::opened() const {
  Opened& own = opened_.get();
  const std::scoped_lock lock(own.mutex);
  if (own.journal) return own;
  try {
    if (const Workplace place = workplace_of(index_request(), options_); !place.shelf.folder.empty()) {
      own.journal.emplace(journal_file_at(place, request_));
      own.path = place.shelf.journal();
      return own;
    }
  } catch (const IoError&) {
    // Otherwise open_index() warns of a folder that cannot be written.
    if (options_.index_beside) throw;
  }
  File file = File::temporary(std::filesystem::temp_directory_path());
  SharedJournal::fill_file(file, request_.items, {}, {});
  own.journal.emplace(std::move(file));
  return own;
}

IndexPtr SharedWork::find_index() const { return shardwave::find_index(index_request(), options_); }

IndexPtr SharedWork::finish(const std::function<Json(IndexWriter&)>& build) const {
  if (IndexPtr index = find_index()) return index;
  do_range(0, request_.items.count);
  IndexRequest request = index_request();
  request.build = build;
  return open_index(request, options_);
}

void SharedWork::for_each_result(
    const std::function<void(std::uint64_t number, std::string_view result)>& take) const {
  constexpr std::uint64_t kBytesAtOnce = 1U << 26U;
  const SharedJournal& kept = journal();
  for (std::uint64_t first = 0; first < request_.items.count;) {
    const auto slots = kept.slots(first, std::min(kSlotsAtOnce, request_.items.count - first));
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; count < slots.size() && bytes < kBytesAtOnce;) bytes += slots[count++].size;
    std::vector<std::string> results(count);
    for_each_waiting(count, [&](std::uint64_t i) {
      auto found = slots[i].key == request_.items.key_of(first + i) ? kept.value_in(slots[i]) : std::nullopt;
      results[i] = found ? std::move(*found) : result(first + i);
    });
    for (const std::string& value : results) take(first++, value);
  }
}

std::optional<std::string> SharedWork::find_result(std::uint64_t number) const {
  const SharedJournal& kept = journal();
  const SharedJournal::Slot slot = kept.slots(number, 1)[0];
  return slot.key == request_.items.key_of(number) ? kept.value_in(slot) : std::nullopt;
}

std::string SharedWork::result(std::uint64_t number) const {
  if (std::optional<std::string> found = find_result(number)) return std::move(*found);
  std::string value = request_.work(number);
  try {
    journal().add(number, request_.items.key_of(number), value);
  } catch (const IoError&) {
    return value;  // A full disk is no reason to stop a job that has what it needs.
  }
  return value;
}

void SharedWork::do_range(std::uint64_t first, std::uint64_t end) const {
  using namespace std::chrono_literals;
  const Sweep sweep(*this, first, end);
  std::mutex mutex;
  std::uint64_t done = 0;
  std::uint64_t left_before = 0;
  auto progressed_at = std::chrono::steady_clock::now();
  std::vector<std::uint64_t> parts = sweep.parts();
  for (std::chrono::milliseconds pause = 1ms; !parts.empty(); pause = std::min(2 * pause, 200ms)) {
    const bool heeds_claims = std::chrono::steady_clock::now() - progressed_at < request_.patience;
    std::vector<std::uint64_t> claimed;
    std::uint64_t left = 0;
    for_each_waiting(parts.size(), [&](std::uint64_t i) {
      const std::uint64_t own_left = sweep.try_part(parts[i], heeds_claims);
      const std::scoped_lock lock(mutex);
      left += own_left;
      if (own_left > 0) {
        claimed.push_back(parts[i]);
      } else {
        done += sweep.items_in(parts[i]);
        options_.observer.progress({request_.task, "files", done, end - first});
      }
    });
    parts = std::move(claimed);
    if (std::exchange(left_before, left) != left) progressed_at = std::chrono::steady_clock::now();
    if (left > 0) std::this_thread::sleep_for(pause);
  }
}

void SharedWork::help(const std::stop_token& stop) const {
  const Sweep sweep(*this, 0, request_.items.count);
  for (const std::uint64_t part : sweep.parts()) {
    if (stop.stop_requested()) return;
    sweep.try_part(part, /*heeds_claims=*/true, stop);
  }
}

std::uint64_t SharedWork::weight_left(
    std::uint64_t first, std::uint64_t end,
    const std::function<std::uint64_t(std::uint64_t number)>& weight_of) const {
  std::uint64_t weight = 0;
  for (std::uint64_t number = first; number < end;) {
    for (const SharedJournal::Slot& slot : journal().slots(number, std::min(kSlotsAtOnce, end - number))) {
      if (slot.key != request_.items.key_of(number)) weight += weight_of(number);
      ++number;
    }
  }
  return weight;
}

}  // namespace shardwave
