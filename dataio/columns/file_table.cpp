#include "shardwave/dataio/columns/file_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/columns/file_changes.h"
#include "shardwave/dataio/columns/file_paths.h"
#include "shardwave/dataio/columns/file_scans.h"
#include "shardwave/dataio/columns/name_on_disk.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// In place of a file's number, for a row that names none.
constexpr std::uint64_t kNoFile = std::numeric_limits<std::uint64_t>::max();
constexpr FileStamp kMissing{.size = kNoFile};

using FileRecord = FileTable::Record;

struct FoundFile {
  FileStamp stamp = kMissing;
  /// Set if the file's name is not spelled as the row has it.
  std::optional<std::string> respelled;
};

std::uint64_t seed_of(const FileRef& ref, std::uint64_t seed) {
  return checksum(record_bytes(TextRef{ref.offset, ref.size.value_or(kNoFile)}), seed);
}

std::uint64_t seed_of(const FileRecord& record, std::uint64_t seed) {
  return seed_of(FileRef{.offset = record.offset, .size = record.stated_size}, seed);
}

class Builder {
 public:
  Builder(IndexWriter& writer, const RowFiles& files, const PlainPaths& plain_paths, const Observer& observer)
      : writer_(writer), files_(files), plain_paths_(plain_paths), observer_(observer) {}

  Json build() {
    // The identity takes rows and files in turn, so it would change with this number.
    constexpr std::uint64_t kRowsAtOnce = 1U << 14U;
    for (std::uint64_t first = 0; first < files_.metas->rows(); first += kRowsAtOnce) {
      add_rows(first, std::min(kRowsAtOnce, files_.metas->rows() - first));
    }
    return {{"identity", identity_.value()},
            {"stamps", stamps_.value()},
            {"bytes", bytes_},
            {"lacks_files", lacks_files_}};
  }

 private:
  /// Two hashes stand for a file, which keeps memory small and a collision out of reach.
  using FileKey = std::pair<std::uint64_t, std::uint64_t>;
  struct HashKey {
    std::size_t operator()(const FileKey& key) const noexcept { return key.first; }
  };
  using Numbers = std::unordered_map<FileKey, std::uint64_t, HashKey>;

  /// The files that some rows name.
  struct Block {
    std::vector<std::uint64_t> numbers;
    /// The rows whose files had no number yet.
    std::vector<std::pair<std::size_t, FileKey>> unknown;
    /// On the heap, so that `paths` stay valid when the block moves.
    std::unique_ptr<std::string> buffer = std::make_unique<std::string>();
    std::vector<std::string_view> paths;
    /// Of the rows without a plain path. Empty if there are none.
    std::vector<FileRef> refs;

    FileRef take(std::size_t i) {
      return paths[i].empty() ? std::move(refs[i]) : FileRef{.path = std::string(paths[i])};
    }
  };

  static FileKey seeds_of(const FileRef& ref) { return {seed_of(ref, 0), seed_of(ref, 1)}; }
  static FileKey key_of(std::string_view path, FileKey seeds) {
    return {checksum(path, seeds.first), checksum(path, seeds.second)};
  }

  Block name_rows(std::uint64_t first, std::uint64_t count) const {
    Block block{.numbers = std::vector(count, kNoFile)};
    if (plain_paths_) block.paths = plain_paths_(first, count, *block.buffer);
    block.paths.resize(count);
    const FileKey whole_file = seeds_of({});
    const auto look_up = [&](std::size_t i, FileKey key) {
      if (const auto known = numbers_.find(key); known != numbers_.end()) {
        block.numbers[i] = known->second;
      } else {
        block.unknown.emplace_back(i, key);
      }
    };
    for (std::uint64_t i = 0; i < count; ++i) {
      if (!block.paths[i].empty()) {
        look_up(i, key_of(block.paths[i], whole_file));
        continue;
      }
      block.refs.resize(count);
      try {
        const FileRef& ref = block.refs[i] = files_.file_of(first + i);
        look_up(i, key_of(ref.path, seeds_of(ref)));
      } catch (const DataError&) {
        continue;  // Reading the row reports it.
      }
    }
    return block;
  }

  void add_rows(std::uint64_t first, std::uint64_t count) {
    const std::uint64_t grain = plain_paths_ ? 2048 : 256;
    std::vector<FileRef> fresh;
    std::vector<std::uint64_t> fresh_rows;
    // Apart from numbers_, which the threads read meanwhile.
    Numbers fresh_numbers;
    ordered_for(
        (count + grain - 1) / grain, 1,
        [&](std::uint64_t i) { return name_rows(first + (i * grain), std::min(grain, count - (i * grain))); },
        [&](std::uint64_t part, Block block) {
          for (const auto& [i, key] : block.unknown) {
            const auto [known, is_new] = fresh_numbers.try_emplace(key, numbers_.size() + fresh.size());
            block.numbers[i] = known->second;
            if (!is_new) continue;
            fresh.push_back(block.take(i));
            fresh_rows.push_back(first + (part * grain) + i);
          }
          lacks_files_ = lacks_files_ || std::ranges::count(block.numbers, kNoFile) > 0;
          writer_.section("rows").append(std::as_bytes(std::span(block.numbers)));
          identity_.add(std::as_bytes(std::span(block.numbers)));
        });
    const std::uint64_t first_number = numbers_.size();
    numbers_.merge(fresh_numbers);
    FilePaths(files_).will_stamp(fresh.size(),
                                 [&](std::uint64_t i) { return std::string_view(fresh[i].path); });
    std::vector<FoundFile> found(fresh.size());
    for_each_waiting(fresh.size(), [&](std::uint64_t i) { found[i] = look_for(fresh[i].path); });
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      check_archive(fresh_rows[i], fresh[i], found[i]);
      add_file(first_number + i, fresh[i], found[i]);
    }
    observer_.progress({"indexing", "rows", first + count, files_.metas->rows()});
  }

  /// Old offsets must not be paired with a new stamp, or reads would pass and give other bytes.
  void check_archive(std::uint64_t row, const FileRef& ref, const FoundFile& found) const {
    if (files_.archive_stamp_of && files_.archive_stamp_of(row) != found.stamp)
      throw_changed_after_indexing(FilePaths(files_).of(ref.path));
  }

  FoundFile look_for(const std::string& name) const {
    if (name.find('\0') != std::string::npos) return {};
    if (const FileStamp stamp = stamp_at(name); stamp != kMissing) return {stamp};
    const std::optional<std::string> respelled = name_on_disk(files_.base, name);
    return respelled ? FoundFile{stamp_at(*respelled), respelled} : FoundFile{};
  }

  FileStamp stamp_at(const std::string& name) const {
    const auto look = [&] { return settled_stamp_of(FilePaths(files_).of(name)).value_or(kMissing); };
    if (!files_.member_of) return look();
    return *archives_.get(checksum(name), [&] { return std::make_shared<const FileStamp>(look()); });
  }

  void add_file(std::uint64_t number, const FileRef& ref, const FoundFile& found) {
    SectionWriter& text = writer_.section("text");
    const bool is_missing = found.stamp == kMissing;
    const std::uint64_t size =
        is_missing ? 0 : ref.size.value_or(found.stamp.size - std::min(ref.offset, found.stamp.size));
    const TextRef named = text.add_text(ref.path);
    writer_.section("files").add(FileRecord{.path = found.respelled ? text.add_text(*found.respelled) : named,
                                            .named = named,
                                            .stamp = found.stamp,
                                            .offset = ref.offset,
                                            .stated_size = ref.size.value_or(kNoFile),
                                            .size = size,
                                            .bytes_before = bytes_,
                                            .faulty = is_missing ? 1U : 0U});
    if (is_missing) writer_.section("faulty").add(number);
    lacks_files_ = lacks_files_ || is_missing;
    bytes_ += size;
    identity_.add(record_bytes(checksum(files_.identity_prefix + ref.path, seed_of(ref, size))));
    stamps_.add(record_bytes(found.stamp));
  }

  IndexWriter& writer_;
  const RowFiles& files_;
  const PlainPaths& plain_paths_;
  const Observer& observer_;
  mutable Recent<const FileStamp> archives_{256};
  Numbers numbers_;
  RunningChecksum identity_;
  RunningChecksum stamps_;
  std::uint64_t bytes_ = 0;
  bool lacks_files_ = false;
};

RowFiles with_real_base(RowFiles files) {
  files.base = real_path(files.base / ".");
  if (!files.base.has_filename()) files.base = files.base.parent_path();
  return files;
}

}  // namespace

FileTable::List::List(IndexPtr opened)
    : index(std::move(opened)),
      numbers(index->records<std::uint64_t>("rows")),
      records(index->records<Record>("files")),
      text(index->records<char>("text")),
      identity(index->summary().at("identity")),
      version(checksum(record_bytes(identity), index->summary().at("stamps"))),
      stored_bytes(index->summary().at("bytes")),
      lacks_files(index->summary().at("lacks_files")) {}

FileTable::FileTable(RowFiles files, const FileScanner& scanner, const OpenOptions& options,
                     const PlainPaths& plain_paths)
    : files_(with_real_base(std::move(files))),
      key_(fmt::format("{} {} {}{}", scanner.kind, files_.key, files_.identity_prefix,
                       files_.base.lexically_relative(home_of(files_.source)).native())),
      list_(open_list(options, plain_paths)),
      scans_(std::make_unique<FileScans>(*this, scanner, options)) {
  if (is_scanned() && !options.recheck &&
      !damaged_files_are_unchanged(*list_.index, files_, scans_->all().index)) {
    stop_watching(*list_.index, files_);
    OpenOptions thorough = options;
    thorough.recheck = true;
    list_ = List(open_list(thorough, plain_paths));
    scans_ = std::make_unique<FileScans>(*this, scanner, options);
  }
  if (!is_scanned() && scans_->is_little_left()) scans_->all();
  if (is_scanned()) *scanned_at_first_ = scans_->all().index;
}

FileTable::~FileTable() = default;

IndexPtr FileTable::open_list(const OpenOptions& options, const PlainPaths& plain_paths) const {
  return open_index({.source = files_.source,
                     .kind = "files-3 " + key_,
                     .inputs = files_.metas->identity(),
                     .is_current =
                         [&](const Index& index) {
                           return files_are_unchanged(index, files_, options.recheck, scanned_at_first_);
                         },
                     .build =
                         [&](IndexWriter& writer) {
                           write_voucher(writer, files_);
                           return Builder(writer, files_, plain_paths, options.observer).build();
                         }},
                    options);
}

bool FileTable::is_scanned() const { return scans_->find_all() != nullptr; }

std::string FileTable::name(std::uint64_t row) const {
  const std::string path = FilePaths(files_).of(record(list_.numbers[row]).path.in(list_.text));
  return files_.member_of ? fmt::format("{}#{}", path, files_.member_of(row)) : path;
}

bool FileTable::lacks_file(std::uint64_t row) const {
  return list_.numbers[row] == kNoFile || record(list_.numbers[row]).faulty != 0;
}

HeldScan FileTable::held_scan(std::uint64_t row) const {
  const std::uint64_t number = list_.numbers[row];
  if (number == kNoFile) naming_row(row, [&] { return files_.file_of(row); });
  if (record(number).faulty != 0) {
    if (record(number).path.in(list_.text).find('\0') != std::string_view::npos)
      throw_fault(row, "is not a file name", "fix the row");
    throw_fault(row, "does not exist",
                "fix the path, or name the folder that it starts in with " + option("root"));
  }
  HeldScan held = scans_->stored(number);
  const FileFinding finding(held.bytes);
  if (finding.remedy) throw_fault(row, finding.scan, *finding.remedy);
  held.bytes = finding.scan;
  return held;
}

void FileTable::throw_fault(std::uint64_t row, std::string_view finding, std::string_view remedy) const {
  const std::string path = name(row);
  const Place listed = files_.metas->place(row);
  if (!listed.line) throw DataError({.file = path, .row = row}, std::string(finding), std::string(remedy));
  const std::string named = fmt::format("{} {}", path, finding);
  if (lacks_file(row)) throw MissingFile(listed, named, std::string(remedy));
  throw DataError(listed, named, std::string(remedy));
}

Cell FileTable::cell(std::uint64_t row) const {
  held_scan(row);
  return cell_of_file(list_.numbers[row]);
}

Cell FileTable::cell_of_file(std::uint64_t number) const {
  const Record& file = record(number);
  return {.file = FilePaths(files_).of(file.path.in(list_.text)),
          .offset = file.offset,
          .size = file.size,
          .stamp = file.stamp,
          .address = {.column = checksum(files_.base.native(), list_.identity),
                      .cells_before = number,
                      .bytes_before = file.bytes_before}};
}

std::string_view FileTable::scan(std::uint64_t row) const {
  scans_->all();
  return held_scan(row).bytes;
}

std::optional<std::string_view> FileTable::find_scan(std::uint64_t row) const {
  scans_->all();
  const std::uint64_t number = list_.numbers[row];
  if (number == kNoFile) return std::nullopt;
  const FileFinding finding(scans_->stored(number).bytes);
  return finding.remedy ? std::nullopt : std::optional(finding.scan);
}

std::uint64_t FileTable::identity() const { return scans_->all().index->summary().at("identity"); }

std::uint64_t FileTable::readable_bytes() const { return scans_->all().index->summary().at("bytes"); }

std::uint64_t FileTable::content() const { return scans_->all().index->summary().at("readable_content"); }

std::uint64_t FileTable::version() const {
  // Overlays and prepared datasets store it.
  return checksum(key_ + to_text(Json{{"identity", identity()},
                                      {"stamps", list_.index->summary().at("stamps")},
                                      {"bytes", readable_bytes()},
                                      {"inputs", to_hex(files_.metas->identity())}}));
}

void FileTable::scan_share(std::uint64_t index, std::uint64_t count) const {
  if (is_scanned()) return;
  scans_->work().do_range(index * file_count() / count, (index + 1) * file_count() / count);
}

std::uint64_t FileTable::unscanned_files() const {
  if (is_scanned()) return 0;
  return scans_->work().weight_left(0, file_count(), [](std::uint64_t) { return 1; });
}

ByteSourcePtr FileTable::open_listed(std::uint64_t number) const {
  // Never destroyed, so that threads may run on at exit.
  static const RetryingStorage& storage = *new RetryingStorage(local_storage(), {});
  const Cell part = cell_of_file(number);
  // A member that passes the end of its archive is bad data, and no failed read.
  Cell whole = part;
  if (files_.cell_of) whole.stamp = files_.cell_of(number).stamp;
  whole.offset = 0;
  whole.size = record(number).stamp.size;
  return part_of(storage.open(whole), part.offset, part.size, part.file);
}

std::uint64_t FileTable::identity_of_file(std::uint64_t number, std::uint64_t size) const {
  const Record& file = record(number);
  return checksum(std::string(files_.identity_prefix).append(file.named.in(list_.text)), seed_of(file, size));
}

void FileTable::note_damage(std::uint64_t number) const { note_damaged_file(*list_.index, files_, number); }

WorkItems FileTable::items() const {
  return {.version = list_.version, .count = file_count(), .key_of = [this](std::uint64_t number) {
            const Record& file = record(number);
            return checksum(file.named.in(list_.text), seed_of(file, checksum(record_bytes(file.stamp))));
          }};
}

}  // namespace shardwave
