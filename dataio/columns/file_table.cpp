#include "shardwave/dataio/columns/file_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/columns/file_changes.h"
#include "shardwave/dataio/columns/name_on_disk.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/journal.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// In place of a file's number, for a row that names none.
constexpr std::uint64_t kNoFile = std::numeric_limits<std::uint64_t>::max();
constexpr FileStamp kMissing{.size = kNoFile};

/// For the checksum of a file's content. An object store sends so many in any case.
constexpr std::uint64_t kMostBytesReadWhole = 1U << 17U;

using FileRecord = FileTable::Record;

struct Scanned {
  FileStamp stamp = kMissing;
  std::uint64_t size = 0;
  std::uint64_t journal_key = 0;
  std::uint64_t content = 0;
  std::string scan;
  std::optional<std::string> remedy;
  /// Set if the file's name is not spelled as the row has it.
  std::optional<std::string> respelled;
};

struct Archive {
  explicit Archive(const std::string& path) : stamp(settled_stamp_of(path)), bytes(open_file(path)) {}

  std::optional<FileStamp> stamp;
  ByteSourcePtr bytes;
};

std::string full_path(const std::filesystem::path& base, std::string_view path) {
  return store_of(base.native()).join(base.native(), path);
}

std::uint64_t seed_of(const FileRef& ref, std::uint64_t seed) {
  return checksum(record_bytes(TextRef{ref.offset, ref.size.value_or(kNoFile)}), seed);
}

class Builder {
 public:
  Builder(IndexWriter& writer, const RowFiles& files, const PlainPaths& plain_paths,
          const FileScanner& scanner, const Observer& observer)
      : writer_(writer),
        files_(files),
        plain_paths_(plain_paths),
        scanner_(scanner),
        observer_(observer),
        journal_(writer.journal()) {}

  Json build() {
    // The identity takes rows and files in turn, so it would change with this number.
    constexpr std::uint64_t kRowsAtOnce = 1U << 14U;
    for (std::uint64_t first = 0; first < files_.metas->rows(); first += kRowsAtOnce) {
      add_rows(first, std::min(kRowsAtOnce, files_.metas->rows() - first));
    }
    writer_.section("content").add(content_.value());
    return {{"identity", identity_.value()}, {"stamps", stamps_.value()}, {"bytes", bytes_}};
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
    // Apart from numbers_, which the threads read meanwhile.
    Numbers fresh_numbers;
    ordered_for(
        (count + grain - 1) / grain, 1,
        [&](std::uint64_t i) { return name_rows(first + (i * grain), std::min(grain, count - (i * grain))); },
        [&](std::uint64_t, Block block) {
          for (const auto& [i, key] : block.unknown) {
            const auto [known, is_new] = fresh_numbers.try_emplace(key, numbers_.size() + fresh.size());
            block.numbers[i] = known->second;
            if (is_new) fresh.push_back(block.take(i));
          }
          writer_.section("rows").append(std::as_bytes(std::span(block.numbers)));
          identity_.add(std::as_bytes(std::span(block.numbers)));
        });
    const std::uint64_t first_number = numbers_.size();
    numbers_.merge(fresh_numbers);
    ordered_for(
        fresh.size(), fresh.size() > 1024 ? 8 : 1, [&](std::uint64_t i) { return scan(fresh[i]); },
        [&](std::uint64_t i, const Scanned& scanned) {
          add_file(first_number + i, fresh[i], scanned);
          observer_.progress(
              {"indexing", "rows", first + ((i + 1) * count / fresh.size()), files_.metas->rows()});
        });
  }

  Scanned scan(const FileRef& ref) const {
    if (ref.path.find('\0') != std::string::npos)
      return {.scan = "is not a file name", .remedy = "fix the row"};
    Scanned scanned = scan_at(full_path(files_.base, ref.path), ref);
    if (scanned.stamp != kMissing) return scanned;
    if (std::optional<std::string> name = name_on_disk(files_.base, ref.path)) {
      scanned = scan_at(full_path(files_.base, *name), ref);
      scanned.respelled = std::move(name);
    }
    return scanned;
  }

  Scanned scan_at(const std::string& path, const FileRef& ref) const {
    // On a network file system, opening an archive for each member would cost more than the scan.
    const auto look = [&] { return std::make_shared<const Archive>(path); };
    const std::shared_ptr<const Archive> archive =
        files_.member_of ? archives_.get(checksum(path), look) : nullptr;
    const std::optional<FileStamp> stamp = archive ? archive->stamp : settled_stamp_of(path);
    if (!stamp) {
      return {.scan = "does not exist",
              .remedy = "fix the path, or name the folder that it starts in with " + option("root")};
    }
    Scanned scanned{.stamp = *stamp,
                    .size = ref.size.value_or(stamp->size - std::min(ref.offset, stamp->size)),
                    .journal_key = checksum(ref.path, seed_of(ref, checksum(record_bytes(*stamp))))};
    try {
      if (const std::optional<std::string> earlier = journal_.find(scanned.journal_key)) {
        std::memcpy(&scanned.content, earlier->data(), sizeof scanned.content);
        scanned.scan = earlier->substr(sizeof scanned.content);
        return scanned;
      }
      const ByteSourcePtr bytes =
          part_of(archive ? archive->bytes : open_file(path), ref.offset, scanned.size, path);
      scanned.scan = scanner_.scan(bytes);
      scanned.content = spread_checksum(*bytes, kMostBytesReadWhole);
    } catch (const DataError& error) {
      scanned.size = 0;
      scanned.scan = error.finding();
      scanned.remedy = error.remedy();
    }
    return scanned;
  }

  void add_file(std::uint64_t number, const FileRef& ref, const Scanned& scanned) {
    SectionWriter& text = writer_.section("text");
    writer_.section("files").add(FileRecord{.path = text.add_text(scanned.respelled.value_or(ref.path)),
                                            .stamp = scanned.stamp,
                                            .offset = ref.offset,
                                            .size = scanned.size,
                                            .bytes_before = bytes_,
                                            .scan = text.add_text(scanned.scan),
                                            .remedy = text.add_text(scanned.remedy.value_or("")),
                                            .faulty = scanned.remedy ? 1U : 0U});
    if (scanned.remedy) {
      writer_.section("faulty").add(number);
    } else {
      journal_.add(scanned.journal_key, std::string(text_of(record_bytes(scanned.content))) + scanned.scan);
    }
    bytes_ += scanned.size;
    identity_.add(record_bytes(checksum(files_.identity_prefix + ref.path, seed_of(ref, scanned.size))));
    stamps_.add(record_bytes(scanned.stamp));
    content_.add(record_bytes(scanned.content));
  }

  IndexWriter& writer_;
  const RowFiles& files_;
  const PlainPaths& plain_paths_;
  const FileScanner& scanner_;
  const Observer& observer_;
  Journal journal_;
  mutable Recent<const Archive> archives_{16};
  Numbers numbers_;
  RunningChecksum identity_;
  RunningChecksum stamps_;
  RunningChecksum content_;
  std::uint64_t bytes_ = 0;
};

RowFiles with_real_base(RowFiles files) {
  files.base = real_path(files.base / ".");
  if (!files.base.has_filename()) files.base = files.base.parent_path();
  return files;
}

}  // namespace

FileTable::FileTable(RowFiles files, const FileScanner& scanner, const OpenOptions& options,
                     const PlainPaths& plain_paths)
    : files_(with_real_base(std::move(files))),
      key_(fmt::format("{} {} {}{}", scanner.kind, files_.key, files_.identity_prefix,
                       files_.base.lexically_relative(home_of(files_.source)).native())),
      index_(open_index(
          {.source = files_.source,
           .kind = "files-2 " + key_,
           .inputs = files_.metas->identity(),
           .is_current =
               [&](const Index& index) { return files_are_unchanged(index, files_, options.recheck); },
           .build =
               [&](IndexWriter& writer) {
                 write_voucher(writer, files_);
                 return Builder(writer, files_, plain_paths, scanner, options.observer).build();
               }},
          options)),
      numbers_(index_->records<std::uint64_t>("rows")),
      records_(index_->records<Record>("files")),
      text_(index_->records<char>("text")),
      identity_(index_->summary().at("identity")),
      version_(checksum(key_ + to_text(index_->summary()))),
      stored_bytes_(index_->summary().at("bytes")) {}

std::optional<std::string_view> FileTable::find_scan(std::uint64_t row) const {
  const std::uint64_t number = numbers_[row];
  if (number == kNoFile) return std::nullopt;
  const Record& record = records_[number];
  return record.faulty == 0 ? std::optional(record.scan.in(text_)) : std::nullopt;
}

std::uint64_t FileTable::readable_file_of(std::uint64_t row) const {
  const std::uint64_t number = numbers_[row];
  if (number == kNoFile) naming_row(row, [&] { return files_.file_of(row); });
  const Record& record = records_[number];
  if (record.faulty == 0) return number;

  const std::string path = name(row);
  std::string finding(record.scan.in(text_));
  const std::string remedy(record.remedy.in(text_));
  const Place listed = files_.metas->place(row);
  if (!listed.line) throw DataError({.file = path, .row = row}, finding, remedy);
  finding = fmt::format("{} {}", path, finding);
  if (record.stamp == kMissing) throw MissingFile(listed, finding, remedy);
  throw DataError(listed, finding, remedy);
}

std::string FileTable::name(std::uint64_t row) const {
  const std::string path = full_path(files_.base, records_[numbers_[row]].path.in(text_));
  return files_.member_of ? fmt::format("{}#{}", path, files_.member_of(row)) : path;
}

std::string_view FileTable::scan(std::uint64_t row) const {
  return records_[readable_file_of(row)].scan.in(text_);
}

Cell FileTable::cell(std::uint64_t row) const {
  const std::uint64_t number = readable_file_of(row);
  const Record& record = records_[number];
  return {.file = full_path(files_.base, record.path.in(text_)),
          .offset = record.offset,
          .size = record.size,
          .stamp = record.stamp,
          .address = {.column = checksum(files_.base.native(), identity_),
                      .cells_before = number,
                      .bytes_before = record.bytes_before}};
}

std::uint64_t spread_checksum(const ByteSource& bytes, std::uint64_t most_bytes) {
  if (bytes.size() <= most_bytes) return checksum(bytes.read_text(0, bytes.size()));
  constexpr std::uint64_t kBlocks = 5;
  const std::uint64_t block_bytes = std::min<std::uint64_t>(bytes.size(), 4096);
  const std::uint64_t last = bytes.size() - block_bytes;
  std::uint64_t sum = 0;
  for (std::uint64_t block = 0; block < kBlocks; ++block)
    sum = checksum(bytes.read_text(last * block / (kBlocks - 1), block_bytes), sum);
  return sum;
}

}  // namespace shardwave
