#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/index/shared_work.h"

namespace shardwave {

/// What scanning one file found.
struct FileFinding {
  explicit FileFinding(std::string_view stored);

  /// Its sampled_checksum().
  std::uint64_t content = 0;
  /// The scanner's result, or the finding of a fault.
  std::string_view scan;
  /// Set for a fault.
  std::optional<std::string_view> remedy;
};

/// The scans of a FileTable's files. Each is made when first needed, until something wants the index of all.
/// Thread-safe.
class FileScans {
 public:
  /// `table` outlives this object.
  FileScans(const FileTable& table, FileScanner scanner, const OpenOptions& options);

  struct All {
    IndexPtr index;
    Records<TextRef> places = index->records<TextRef>("places");
    Records<char> text = index->records<char>("text");
    /// The numbers of the files that are there, but have a fault.
    Records<std::uint64_t> damaged = index->records<std::uint64_t>("damaged");
  };
  /// Null until all files have been scanned.
  const All* find_all() const { return all_.find(); }
  const All& all() const;

  /// For a FileFinding.
  HeldScan stored(std::uint64_t number) const;
  /// Whether scanning what is left takes no time worth putting off. Of very many files it goes by a sample.
  bool is_little_left() const;
  const SharedWork& work() const { return work_; }

 private:
  struct Entry {
    std::mutex mutex;
    std::weak_ptr<const std::string> stored;
    std::shared_ptr<const std::string> kept;
  };
  /// A scan that has kept a file's samples is large, so few of those stay.
  struct InMemory {
    Recent<Entry> entries{4096};
    Recent<const std::string> large{16};
  };

  std::string scan(std::uint64_t number) const;
  Json write_index(IndexWriter& writer) const;

  const FileTable& table_;
  FileScanner scanner_;
  SharedWork work_;
  Lazy<All> all_;
  PerProcess<InMemory> in_memory_;
};

}  // namespace shardwave
