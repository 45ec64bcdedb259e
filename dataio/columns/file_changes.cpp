#include "shardwave/dataio/columns/file_changes.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/columns/file_paths.h"
#include "shardwave/dataio/columns/name_on_disk.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/change_notes.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kFilesWorthListing = 100'000;

/// All files of an index, or only the faulty ones: those that are missing, or with `scans` the damaged.
class IndexedFiles {
 public:
  IndexedFiles(const Index& index, const RowFiles& files, WatchedFiles::Role role, IndexPtr scans = nullptr)
      : index_(index.shared_from_this()),
        scans_(std::move(scans)),
        base_(files.base),
        names_archives_(files.member_of != nullptr),
        role_(role),
        records_(index.records<FileTable::Record>("files")),
        faulty_(scans_ ? scans_->records<std::uint64_t>("damaged") : index.records<std::uint64_t>("faulty")),
        text_(index.records<char>("text")) {}

  WatchedFiles watched() const {
    return {.role = role_,
            .key = checksum(base_ + to_text(index_->summary()),
                            static_cast<std::uint64_t>(role_) + (scans_ ? 8 : 0)),
            .count = role_ == WatchedFiles::Role::kFaulty ? faulty_.size() : records_.size(),
            .path_of = [*this](std::uint64_t i) { return path_of(record(i)); },
            .is_unchanged = [*this](std::uint64_t i) { return is_unchanged(record(i)); }};
  }

 private:
  const FileTable::Record& record(std::uint64_t i) const {
    return records_[role_ == WatchedFiles::Role::kFaulty ? faulty_[i] : i];
  }

  std::string path_of(const FileTable::Record& file) const {
    return FilePaths(base_, names_archives_).of(file.path.in(text_));
  }

  bool is_unchanged(const FileTable::Record& file) const {
    const std::string name(file.path.in(text_));
    if (name.find('\0') != std::string::npos) return true;
    if (const std::optional<FileStamp> stamp = stamp_of(path_of(file))) return *stamp == file.stamp;
    const bool was_missing = file.stamp.size == std::numeric_limits<std::uint64_t>::max();
    return was_missing && !name_on_disk(base_, name);
  }

  IndexPtr index_;
  IndexPtr scans_;
  std::string base_;
  bool names_archives_;
  WatchedFiles::Role role_;
  Records<FileTable::Record> records_;
  Records<std::uint64_t> faulty_;
  Records<char> text_;
};

/// All files, under a key for the notes of damage. Unlike notes of changes, these stay while the index does.
WatchedFiles as_damaged(WatchedFiles all) {
  all.role = WatchedFiles::Role::kFaulty;
  all.key = checksum("damaged", all.key);
  return all;
}

WatchedFiles all_files_of(const Index& index, const RowFiles& files) {
  return IndexedFiles(index, files, WatchedFiles::Role::kData).watched();
}

WatchedFiles noted_as_damaged(const WatchedFiles& all) {
  SourceWatch* watch = SourceWatch::current();
  WatchedFiles noted = as_damaged(all);
  std::vector<std::uint64_t> numbers =
      watch != nullptr ? watch->opening().notes().among(noted) : ChangeNotes().among(noted);
  std::ranges::sort(numbers);
  noted.key = checksum("noted", noted.key);
  noted.count = numbers.size();
  noted.path_of = [all, numbers](std::uint64_t i) { return all.path_of(numbers[i]); };
  noted.is_unchanged = [all, numbers](std::uint64_t i) { return all.is_unchanged(numbers[i]); };
  return noted;
}

bool listed_files_are_unchanged(const Index& index, const RowFiles& files, bool recheck,
                                const std::shared_ptr<const IndexPtr>& scans) {
  const Checks checks = unless_rechecking(recheck, Checks::kWideSample);
  WatchedFiles all = all_files_of(index, files);
  // Faulty files are the ones that people repair, so they get samples of their own.
  if (!spot_check(IndexedFiles(index, files, WatchedFiles::Role::kFaulty).watched(), checks) ||
      !spot_check(noted_as_damaged(all), checks))
    return false;
  const bool saves_look_ups = SourceWatch::current() != nullptr || store_of(files.base.native()).is_remote();
  if (files.voucher && saves_look_ups && !recheck) return true;
  const auto records = index.records<FileTable::Record>("files");
  // Where most files are about to be looked at, listings of their folders cost less.
  if (recheck || (SourceWatch::current() == nullptr && records.size() <= kFilesWorthListing)) {
    const auto text = index.records<char>("text");
    FilePaths(files).will_stamp(records.size(), [&](std::uint64_t i) { return records[i].path.in(text); });
  }
  all.is_read = [records, scans, noted = as_damaged(all)](std::uint64_t i) {
    if (records[i].faulty != 0) return false;
    if (!*scans) return std::ranges::count(ChangeNotes().among(noted), i) == 0;
    const auto damaged = (*scans)->records<std::uint64_t>("damaged");
    return !std::ranges::binary_search(damaged.range(0, damaged.size()), i);
  };
  return spot_check(std::move(all), checks);
}

}  // namespace

bool files_are_unchanged(const Index& index, const RowFiles& files, bool recheck,
                         const std::shared_ptr<const IndexPtr>& scans) {
  const auto stored = index.records<std::uint64_t>("voucher");
  if (files.voucher && (stored.size() != 1 || stored[0] != *files.voucher)) return false;
  if (listed_files_are_unchanged(index, files, recheck, scans)) return true;
  stop_watching(index, files);
  return false;
}

void note_damaged_file(const Index& index, const RowFiles& files, std::uint64_t number) {
  note_change(as_damaged(all_files_of(index, files)), number);
}

void stop_watching(const Index& index, const RowFiles& files) {
  SourceWatch* watch = SourceWatch::current();
  if (watch == nullptr) return;
  const WatchedFiles all = all_files_of(index, files);
  watch->forget(all.key);
  watch->forget(noted_as_damaged(all).key);
  watch->forget(IndexedFiles(index, files, WatchedFiles::Role::kFaulty).watched().key);
}

bool damaged_files_are_unchanged(const Index& index, const RowFiles& files, const IndexPtr& scans) {
  return spot_check(IndexedFiles(index, files, WatchedFiles::Role::kFaulty, scans).watched(),
                    Checks::kWideSample);
}

void write_voucher(IndexWriter& writer, const RowFiles& files) {
  if (files.voucher) writer.section("voucher").add(*files.voucher);
}

}  // namespace shardwave
