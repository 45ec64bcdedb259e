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
};

/// The fault of a row whose file is not there at all.
class MissingFile : public DataError {
 public:
  using DataError::DataError;
};

/// The files behind a column, each scanned once however many rows name it. Thread-safe.
class FileTable {
 public:
  /// Scans in parallel the files that are new or have changed since the last time.
  FileTable(RowFiles files, const FileScanner& scanner, const OpenOptions& options,
            const PlainPaths& plain_paths = {});

  const RowFiles& files() const { return files_; }

  /// Tells this table from others of its source, wherever that is mounted: for the `kind` of a derived index.
  const std::string& key() const { return key_; }

  /// What scan() gives, if anything. Much quicker than catching its fault.
  std::optional<std::string_view> find_scan(std::uint64_t row) const;
  /// The scanner's result for the row's file. Throws DataError, naming the row, if there is none.
  std::string_view scan(std::uint64_t row) const;
  /// Throws like scan().
  Cell cell(std::uint64_t row) const;
  /// The row's file for a message: "a.wav", or "shard.tar#a.wav". The row names one.
  std::string name(std::uint64_t row) const;

  /// Of the rows' relative names and sizes.
  std::uint64_t identity() const { return identity_; }
  /// Of the files' bytes: all of a small file, and a few blocks of a large one.
  std::uint64_t content() const { return index_->records<std::uint64_t>("content")[0]; }
  /// Changes with anything in this table: the `inputs` for an index that is derived from it.
  std::uint64_t version() const { return version_; }
  std::uint64_t stored_bytes() const { return stored_bytes_; }

  /// One file in the index.
  struct Record {
    TextRef path;
    FileStamp stamp;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t bytes_before = 0;
    /// The scanner's result, or the finding of a fault.
    TextRef scan;
    TextRef remedy;
    std::uint64_t faulty = 0;
  };

 private:
  std::uint64_t readable_file_of(std::uint64_t row) const;

  RowFiles files_;
  std::string key_;
  IndexPtr index_;
  Records<std::uint64_t> numbers_;
  Records<Record> records_;
  Records<char> text_;
  std::uint64_t identity_ = 0;
  std::uint64_t version_ = 0;
  std::uint64_t stored_bytes_ = 0;
};

/// The checksum of all `bytes` if there are at most `most_bytes`, and else of five short blocks that are
/// spread evenly from their start to their end. Stored formats depend on it.
std::uint64_t spread_checksum(const ByteSource& bytes, std::uint64_t most_bytes);

}  // namespace shardwave
