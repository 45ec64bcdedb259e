#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// A cell's place if all cells of its column were laid end to end. A cache files it by this.
struct CellAddress {
  std::uint64_t column = 0;  ///< Differs between columns whose cells lie differently.
  std::uint64_t cells_before = 0;
  std::uint64_t bytes_before = 0;
};

/// The unit in which part of a cell can be verified.
inline constexpr std::uint64_t kPieceBytes = 1U << 14U;

/// Tells a store whether to fetch more than a read asks for.
enum class ReadPattern : std::uint8_t {
  kUnknown,
  kScattered,  ///< The next read lies elsewhere, and only tiny reads have neighbours that are wanted soon.
  kExact,      ///< The caller keeps what it reads, and wants nothing around it.
};

/// The stored bytes behind a value: a whole audio file, say, or one row's range of a shard.
struct Cell {
  std::string file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::optional<FileStamp> stamp;         ///< Of `file` when it was indexed, for data read in place.
  std::optional<std::uint64_t> checksum;  ///< Of these bytes, for prepared data.
  CellAddress address;
  ReadPattern pattern = ReadPattern::kUnknown;

  /// If so, its file holds a uint64 for each piece right after it: the piece's checksum XOR the cell's.
  bool has_piece_checksums() const { return checksum && size > kPieceBytes; }
};

struct CellRange {
  Cell cell;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Throws DataError unless `cell` has no checksum or `actual` is it.
void verify(const Cell& cell, std::uint64_t actual);
/// The IoError for a file that no longer has the stamp of its cells.
[[noreturn]] void throw_changed_after_indexing(const std::string& path);

/// Where the bytes of cells come from: the files themselves, or a cache in front of them. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;
  /// The result must not outlive this Storage.
  virtual ByteSourcePtr open(const Cell& cell) const = 0;
};

inline void will_read_cell(const Cell& cell, const Storage& storage) {
  storage.open(cell)->will_read(0, cell.size);
}

enum class EntryKind : std::uint8_t { kMissing, kFile, kFolder, kOther };

struct FolderEntry {
  std::string name;
  /// For a link, that of its target.
  EntryKind kind = EntryKind::kMissing;
  bool is_linked_folder = false;
};

/// The Storage in which files lie: this machine's file systems, or the servers behind URLs. Formats see their
/// files through nothing else. store_of() tells which one has a path.
class FileStore : public Storage {
 public:
  /// Whether each look-up and read is a request over a network.
  virtual bool is_remote() const = 0;

  virtual ByteSourcePtr open_file(const std::string& path) const = 0;
  /// Empty if nothing is at `path`; throws IoError if that cannot be told.
  virtual std::optional<FileStamp> stamp(const std::string& path) const = 0;
  /// A hint that all of these are about to be stamped.
  virtual void will_stamp(const std::vector<std::string>& /*paths*/) const {}
  /// Shares the file's lock while the result lives. Null if there is no such file, or the store has no locks.
  /// Throws `if_taken` if a writer has the lock.
  virtual std::shared_ptr<const void> lease(const std::string& path, const IoError& if_taken) const = 0;

  /// If not, kind() knows of nothing, and the three calls after it throw an IoError that says so.
  virtual bool can_list() const = 0;
  /// kMissing also where it cannot be told.
  virtual EntryKind kind(const std::string& path) const = 0;
  /// Gives `take` the entries, in no order, until it returns false. Returns the failure that cut them short.
  virtual std::error_code visit(const std::string& folder,
                                const std::function<bool(FolderEntry)>& take) const = 0;
  /// All entries, in no order. Throws IoError for such a failure.
  std::vector<FolderEntry> list(const std::string& folder) const;
  /// The paths that match the *, ? and [] in `pattern`, in byte order.
  virtual std::vector<std::string> expand(const std::string& pattern) const = 0;

  /// What `name`, which may be absolute, means in `folder`.
  virtual std::string join(const std::string& folder, std::string_view name) const = 0;
  /// A URL comes back without . and .. in it. Throws UsageError for one that is malformed or holds a secret.
  virtual std::filesystem::path absolute(const std::filesystem::path& path) const = 0;
  /// The same, with links followed.
  virtual std::filesystem::path real(const std::filesystem::path& path) const = 0;
  /// The last part, as it would be called in a folder.
  virtual std::string name_of(const std::filesystem::path& path) const = 0;
};

/// It keeps open the files of the latest cells.
const FileStore& local_store();

}  // namespace shardwave
