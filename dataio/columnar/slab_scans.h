#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "shardwave/dataio/columnar/columnar_set.h"
#include "shardwave/dataio/columnar/values/places.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/index/shared_work.h"

namespace shardwave::columnar {

/// Collects what a scan finds in the rows of one slab, in order.
class RowNotes {
 public:
  void add(std::string_view note);
  void add_fault(std::string_view finding, std::string_view remedy);
  std::uint64_t rows() const { return ends_.size(); }
  /// The ends of the notes, and then the notes.
  std::string packed() const;

 private:
  std::vector<std::uint64_t> ends_;
  std::string notes_;
};

struct SlabScanner {
  /// Changes whenever the notes do.
  std::string kind;
  /// Thread-safe. After a DataError, the rows that it has not reached get that fault.
  std::function<void(const ByteSource& file, std::string_view plan, RowNotes& notes)> scan;
};

/// A note on each row of a column. A slab is scanned when one of its rows is first needed, until something
/// wants them all. Processes share the work. Thread-safe.
class SlabScans {
 public:
  /// `column` is one of the set's. Scans what is left if that is little.
  SlabScans(std::shared_ptr<const ColumnarSet> set, const StoredColumn& column, SlabScanner scanner,
            const OpenOptions& options);

  struct Note {
    std::string_view bytes;
    /// Keeps them valid. Null if this object does.
    std::shared_ptr<const void> holder;
    std::uint64_t file = 0;
  };
  /// Throws the row's DataError, if it has one.
  Note note(std::uint64_t row) const;

  bool is_scanned() const { return all_.find() != nullptr; }
  /// What `add_up` gives, which is kept in an index. It scans all.
  Json totals(const std::function<Json()>& add_up) const;

  const ColumnarSet& set() const { return *set_; }
  const StoredColumn& column() const { return column_; }
  /// The same before and after the scans.
  std::uint64_t identity() const;
  /// Sampling the rows of a large column would scan a slab for each, and watching many files for that sample
  /// would look up each, so there identity() has to do.
  bool is_too_large_to_sample() const {
    return column_.bytes > (32U << 20U) || set_->files().names.size() > 32;
  }

  ByteSourcePtr open_file(const Note& note, const Storage& storage) const {
    return storage.open(set_->cell(note.file));
  }
  const PageMemory& memory() const { return memory_; }

 private:
  struct All {
    IndexPtr index;
    Records<TextRef> places = index->records<TextRef>("places");
    Records<char> text = index->records<char>("text");
  };
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<const std::string> notes;
  };
  struct InMemory {
    Recent<Entry> entries{4096};
  };

  std::string kind(std::string_view what) const;
  WorkRequest request() const;
  std::string scan(std::uint64_t slab) const;
  const All& all() const;
  bool is_little_left() const;
  Note notes_of(std::uint64_t slab) const;

  std::shared_ptr<const ColumnarSet> set_;
  const StoredColumn& column_;
  SlabScanner scanner_;
  OpenOptions options_;
  SharedWork work_;
  Lazy<All> all_;
  PerProcess<InMemory> in_memory_;
  PageMemory memory_;
};

}  // namespace shardwave::columnar
