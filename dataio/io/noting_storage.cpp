#include "shardwave/dataio/io/noting_storage.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {

class NotingStorage::Source : public CellSource {
 public:
  Source(const NotingStorage& storage, Cell opened)
      : CellSource(std::move(opened)),
        storage_(storage),
        bytes_(storage.notes_reads_ ? storage.origin_.open(cell()) : nullptr) {}

  void will_read(std::uint64_t offset, std::uint64_t size) const override {
    if (offset >= cell().size) return;
    const std::scoped_lock lock(storage_.mutex_);
    storage_.ranges_.push_back({cell(), offset, std::min(size, cell().size - offset)});
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    if (bytes_) will_read(offset, out.size());
    (bytes_ ? *bytes_ : *storage_.origin_.open(cell())).read(offset, out);
  }

  const NotingStorage& storage_;
  ByteSourcePtr bytes_;
};

ByteSourcePtr NotingStorage::open(const Cell& cell) const { return std::make_shared<Source>(*this, cell); }

}  // namespace shardwave
