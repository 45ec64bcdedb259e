#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

class FileScans;
struct WorkItems;

/// A file, or a range of one such as a member of a tar.
struct FileRef {
  /// Absolute, or relative to RowFiles::base.
  std::string path;
  std::uint64_t offset = 0;
  /// Unset: up to the end of the file.
  std::optional<std::uint64_t> size;
};

/// Which file each row of a column names.
struct RowFiles {
  /// The file or folder that names them.
  std::filesystem::path source;
  /// Differs between columns of one source, and with every option that changes `file_of`.
  std::string key;
  std::filesystem::path base;
  /// Gives the row count and the rows' places. While its identity stays the same, so does `file_of`.
  std::shared_ptr<const Metas> metas;
  /// Thread-safe. Throws DataError for a row that names no file.
  std::function<FileRef(std::uint64_t row)> file_of;
  /// For files that are archives: the name of the row's member, which messages then give.
  std::function<std::string(std::uint64_t row)> member_of;
  /// In the identity, each path counts as if it started with this.
  std::string identity_prefix;
  /// Set by a format that watches the files itself, as with tars. It changes whenever they do.
  std::optional<std::uint64_t> voucher;
  /// For files that are archives: the stamp that the row's had when its offset was read.
  std::function<FileStamp(std::uint64_t row)> archive_stamp_of;
  /// For a format that has a cell for each row, all different, and knows best which version of it to read.
  std::function<Cell(std::uint64_t row)> cell_of;
};

/// A quick way to RowFiles::file_of for `count` rows: the paths of whole files, as views into `buffer`, and
/// an empty one where `file_of` must be asked. Thread-safe.
using PlainPaths = std::function<std::vector<std::string_view>(std::uint64_t first, std::uint64_t count,
                                                               std::string& buffer)>;

/// What is learnt from each file once and then kept.
struct FileScanner {
  /// Changes whenever the results of `scan` do.
  std::string kind;
  /// Thread-safe. A DataError is kept too, and thrown again for the file's rows.
  std::function<std::string(const ByteSourcePtr&)> scan;
  /// Whether it reads all of a file that starts with `head`, and not only headers. May be unset.
  std::function<bool(std::string_view head)> reads_all;
};

/// A scanner's result.
struct HeldScan {
  std::string_view bytes;
  /// Keeps them valid. Null if the FileTable does.
  std::shared_ptr<const void> holder;
};

/// The fault of a row whose file is not there at all.
class MissingFile : public DataError {
 public:
  using DataError::DataError;
};

/// The files behind a column. They are listed at once, with a look-up each. Each is scanned once, however
/// many rows name it: when it is first needed, or when something wants them all. Thread-safe.
class FileTable {
 public:
  /// Scans what is left if that is little.
  FileTable(RowFiles files, const FileScanner& scanner, const OpenOptions& options,
            const PlainPaths& plain_paths = {});
  FileTable(const FileTable&) = delete;
  FileTable& operator=(const FileTable&) = delete;
  ~FileTable();

  const RowFiles& files() const { return files_; }
  /// Tells this table from others of its source, wherever that is mounted: for the `kind` of a derived index.
  const std::string& key() const { return key_; }
  /// Whether all files have been scanned.
  bool is_scanned() const;
  const FileScans& scans() const { return *scans_; }

  // These scan nothing.

  /// Of the rows' relative names and sizes.
  std::uint64_t listed_identity() const { return list_.identity; }
  /// Changes with those and with the files' stamps.
  std::uint64_t listed_version() const { return list_.version; }
  std::uint64_t stored_bytes() const { return list_.stored_bytes; }
  /// The row's file for a message: "a.wav", or "shard.tar#a.wav". The row names one.
  std::string name(std::uint64_t row) const;
  /// Whether the row names no file, or one that is not there; and whether any row does.
  bool lacks_file(std::uint64_t row) const;
  bool lacks_files() const { return list_.lacks_files; }

  // These scan the row's file at most. They throw DataError, naming the row, if it cannot be read.

  HeldScan held_scan(std::uint64_t row) const;
  Cell cell(std::uint64_t row) const;

  // These scan all files.

  /// The scanner's result for the row's file. Throws like held_scan().
  std::string_view scan(std::uint64_t row) const;
  /// The same, if there is one. Much quicker than catching the fault.
  std::optional<std::string_view> find_scan(std::uint64_t row) const;
  /// As listed_identity() and stored_bytes(), but damaged files count as empty.
  std::uint64_t identity() const;
  std::uint64_t readable_bytes() const;
  /// Of the readable files' bytes: all of a small file, and a few blocks of a large one.
  std::uint64_t content() const;
  /// Changes with anything in this table: the `inputs` for an index that is derived from it.
  std::uint64_t version() const;

  /// Scans the `index`th of `count` equal shares of the files.
  void scan_share(std::uint64_t index, std::uint64_t count) const;
  /// Those that no process has scanned yet.
  std::uint64_t unscanned_files() const;

  // The files by number, which they get as rows first name them.

  /// One file in the index.
  struct Record {
    TextRef path;
    /// As its rows spell it.
    TextRef named;
    FileStamp stamp;
    std::uint64_t offset = 0;
    /// FileRef::size, or all ones.
    std::uint64_t stated_size = 0;
    std::uint64_t size = 0;
    std::uint64_t bytes_before = 0;
    /// It is not there.
    std::uint64_t faulty = 0;
  };

  std::uint64_t file_count() const { return list_.records.size(); }
  const Record& record(std::uint64_t number) const { return list_.records[number]; }
  /// Of each row's file. All ones for a row that names none.
  const Records<std::uint64_t>& file_numbers() const { return list_.numbers; }
  /// Of a file that is there, whatever it holds. Reads are retried. Throws IoError if it has changed.
  ByteSourcePtr open_listed(std::uint64_t number) const;
  /// What it adds to an identity, if it counts with that size.
  std::uint64_t identity_of_file(std::uint64_t number, std::uint64_t size) const;
  /// Makes later starts look whether this damaged file has been repaired.
  void note_damage(std::uint64_t number) const;
  /// For work on each file.
  WorkItems items() const;

 private:
  struct List {
    explicit List(IndexPtr opened);

    IndexPtr index;
    Records<std::uint64_t> numbers;
    Records<Record> records;
    Records<char> text;
    std::uint64_t identity;
    std::uint64_t version;
    std::uint64_t stored_bytes;
    bool lacks_files;
  };

  IndexPtr open_list(const OpenOptions& options, const PlainPaths& plain_paths) const;
  Cell cell_of_file(std::uint64_t number) const;
  [[noreturn]] void throw_fault(std::uint64_t row, std::string_view finding, std::string_view remedy) const;

  RowFiles files_;
  std::string key_;
  /// The index of the scans, if the constructor had one. The watch for changes may outlive this object.
  std::shared_ptr<IndexPtr> scanned_at_first_ = std::make_shared<IndexPtr>();
  List list_;
  std::unique_ptr<const FileScans> scans_;
};

}  // namespace shardwave
