#include "shardwave/dataio/index/index_cleanup.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <optional>
#include <random>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/stand_in_locks.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

std::optional<ShelfLabel> label_of(const Shelf& shelf) {
  std::ifstream file(shelf.lock());
  ShelfLabel label;
  if (!(file >> label.revision >> label.family) || file.get() != ' ') return std::nullopt;
  // Without the closing NUL it was cut short.
  return std::getline(file, label.source, '\0').good() ? std::optional(label) : std::nullopt;
}

std::int64_t labelled_ns(const Shelf& shelf) {
  return stamp_of(shelf.lock()).value_or(FileStamp{}).modified_ns;
}

/// Longer than a job runs, or a disk stays unmounted.
bool is_long_unchanged(const Shelf& shelf) {
  const std::chrono::nanoseconds changed(
      std::max(labelled_ns(shelf), stamp_of(shelf.index()).value_or(FileStamp{}).modified_ns));
  return std::chrono::system_clock::now().time_since_epoch() - changed > std::chrono::days(30);
}

/// NFS takes a removed file from under the other nodes that have mapped it, so none may be in use.
void remove_unless_in_use(const Shelf& shelf, bool keeps_journal) {
  const File lock(shelf.lock(), O_RDWR);
  if (!lock.lock({}) || !(lock_reaches_all_nodes(lock) || is_long_unchanged(shelf))) return;
  if (stamp_of(shelf.index()) && File::open_regular(shelf.index()).is_locked_by_another()) return;
  ::unlink(shelf.index().c_str());
  if (keeps_journal && stamp_of(shelf.journal())) return;
  ::unlink(shelf.journal().c_str());
  ::unlink(shelf.lock().c_str());
}

template <class Work>
void unless_it_fails(const Work& work) {
  try {
    work();
  } catch (const Error&) {
    return;  // It may be another user's, or another process may have been quicker.
  }
}

/// What was used with the revision before may yet prove current, and its journal spares the next scan.
void remove_earlier_revisions(const std::vector<Shelf>& shelves, const ShelfLabel& current) {
  struct Earlier {
    Shelf shelf;
    ShelfLabel label;
    std::int64_t labelled_ns = 0;
  };
  std::vector<Earlier> earlier;
  for (const Shelf& shelf : shelves) {
    if (const auto label = label_of(shelf); label && label->revision != current.revision)
      earlier.push_back({shelf, *label, labelled_ns(shelf)});
  }
  if (earlier.empty()) return;
  const std::uint64_t previous = std::ranges::max_element(earlier, {}, &Earlier::labelled_ns)->label.revision;
  for (const Earlier& old : earlier) {
    const bool is_previous = old.label.revision == previous;
    if (!is_previous || old.label.family == current.family)
      unless_it_fails([&] { remove_unless_in_use(old.shelf, is_previous); });
  }
}

/// A sample, so that a build costs the same however many sources the folder has seen.
void remove_some_orphans(const std::vector<Shelf>& shelves) {
  constexpr int kSample = 32;
  std::vector<Shelf> sample;
  std::ranges::sample(shelves, std::back_inserter(sample), kSample, std::mt19937(std::random_device()()));
  for (const Shelf& shelf : sample) {
    unless_it_fails([&] {
      if (!is_long_unchanged(shelf)) return;
      const std::optional<ShelfLabel> label = label_of(shelf);
      if (!label || (!label->source.empty() && !stamp_of(shelf.folder / label->source)))
        remove_unless_in_use(shelf, false);
    });
  }
}

/// Also of the shelves of 0.1.0, whose stems are one hash.
bool is_shelf_stem(const std::string& stem) {
  return (stem.size() == 16 || stem.size() == 33) &&
         stem.find_first_not_of("0123456789abcdef-") == std::string::npos;
}

}  // namespace

std::uint64_t revision_of(const std::filesystem::path& source) {
  const bool is_remote = store_of(source.native()).is_remote();
  std::optional<FileStamp> stamp;
  unless_it_fails([&] {
    // No request is made that opening the source has not made already.
    if (!is_remote || !source.has_extension()) stamp = stamp_of(source / "dataset.json");
    if (!stamp && !is_remote) stamp = stamp_of(source);
  });
  return stamp ? checksum(record_bytes(*stamp)) : 0;
}

void put_label(const Shelf& shelf, const ShelfLabel& label) {
  if (label_of(shelf) == label) return;
  std::ofstream(shelf.lock()) << fmt::format("{} {} {}", label.revision, label.family, label.source) << '\0';
}

void remove_outdated_indexes(const Shelf& built, const ShelfLabel& label) {
  unless_it_fails([&] {
    const std::string source_part = built.stem.substr(0, built.stem.find('-') + 1);
    std::vector<Shelf> of_this_source;
    std::vector<Shelf> of_others;
    for (const std::filesystem::path name : names_in(built.folder)) {
      const std::string stem = name.stem();
      if (name.extension() == ".lock" && is_shelf_stem(stem) && stem != built.stem)
        (stem.starts_with(source_part) ? of_this_source : of_others).push_back({built.folder, stem});
    }
    remove_earlier_revisions(of_this_source, label);
    remove_some_orphans(of_others);
  });
}

}  // namespace shardwave
