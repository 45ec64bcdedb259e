#include "shardwave/dataio/columns/file_changes.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "shardwave/dataio/columns/name_on_disk.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// All files of an index, or only the faulty ones: those that are missing, or with `scans` the damaged.
class IndexedFiles {
 public:
  IndexedFiles(const Index& index, std::string base, WatchedFiles::Role role, IndexPtr scans = nullptr)
      : index_(index.shared_from_this()),
        scans_(std::move(scans)),
        base_(std::move(base)),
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
    return store_of(base_).join(base_, file.path.in(text_));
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
  WatchedFiles::Role role_;
  Records<FileTable::Record> records_;
  Records<std::uint64_t> faulty_;
  Records<char> text_;
};

}  // namespace

bool files_are_unchanged(const Index& index, const RowFiles& files, bool recheck,
                         const std::shared_ptr<const IndexPtr>& scans) {
  using enum WatchedFiles::Role;
  const auto stored = index.records<std::uint64_t>("voucher");
  if (files.voucher && (stored.size() != 1 || stored[0] != *files.voucher)) return false;
  const Checks checks = unless_rechecking(recheck, Checks::kWideSample);
  // Faulty files are the ones that people repair, so they get a sample of their own.
  if (!spot_check(IndexedFiles(index, files.base, kFaulty).watched(), checks)) return false;
  const bool saves_look_ups = SourceWatch::current() != nullptr || store_of(files.base.native()).is_remote();
  if (files.voucher && saves_look_ups && !recheck) return true;
  WatchedFiles all = IndexedFiles(index, files.base, kData).watched();
  const auto records = index.records<FileTable::Record>("files");
  all.is_read = [records, scans](std::uint64_t i) {
    if (records[i].faulty != 0 || !*scans) return records[i].faulty == 0;
    const auto damaged = (*scans)->records<std::uint64_t>("damaged");
    return !std::ranges::binary_search(damaged.range(0, damaged.size()), i);
  };
  return spot_check(std::move(all), checks);
}

bool damaged_files_are_unchanged(const Index& index, const RowFiles& files, const IndexPtr& scans) {
  return spot_check(IndexedFiles(index, files.base, WatchedFiles::Role::kFaulty, scans).watched(),
                    Checks::kWideSample);
}

void write_voucher(IndexWriter& writer, const RowFiles& files) {
  if (files.voucher) writer.section("voucher").add(*files.voucher);
}

}  // namespace shardwave
