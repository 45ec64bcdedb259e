#include "shardwave/dataio/io/storage.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/stamp_checks.h"
#include "shardwave/dataio/remote/objects.h"

namespace shardwave {
namespace {

class FileCell : public CellSource {
 public:
  FileCell(Recent<const File>& files, Cell opened) : CellSource(std::move(opened)), files_(files) {
    file_ = files.get(key(), [&] { return std::make_shared<const File>(File::open_regular(cell().file)); });
    with_handle([&] {
      if (cell().stamp && file_->stamp() != *cell().stamp) throw_changed_after_indexing(cell().file);
    });
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    with_handle([&] { file_->read(cell().offset + offset, out); });
    if (cell().checksum && out.size() == cell().size) verify(cell(), checksum(out));
  }

  /// The address and stamp keep a handle from serving a later dataset at the same path.
  std::uint64_t key() const {
    const std::uint64_t column = cell().address.column;
    return checksum(cell().file, cell().stamp ? checksum(record_bytes(*cell().stamp), column) : column);
  }

  /// After a failure, the next opening gets a fresh handle.
  template <class Use>
  void with_handle(const Use& use) const {
    try {
      use();
    } catch (const IoError&) {
      files_.forget(key());
      throw;
    }
  }

  Recent<const File>& files_;
  std::shared_ptr<const File> file_;
};

/// Most of the process's descriptors are left to the program around us.
std::size_t open_file_budget() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 4096);
}

class LocalStorage : public Storage {
 public:
  ByteSourcePtr open(const Cell& cell) const override {
    if (is_url(cell.file)) return open_object_cell(cell);
    return std::make_shared<FileCell>(files_, cell);
  }

 private:
  mutable Recent<const File> files_{open_file_budget()};
};

}  // namespace

void verify(const Cell& cell, std::uint64_t actual) {
  if (cell.checksum && *cell.checksum != actual) {
    throw DataError(
        {.file = cell.file},
        fmt::format("bytes {} to {} do not match their checksum", cell.offset, cell.offset + cell.size),
        "the file is damaged, so copy it again or prepare the dataset anew");
  }
}

const Storage& local_storage() {
  static const LocalStorage storage;
  return storage;
}

}  // namespace shardwave
