#include "shardwave/dataio/io/noting_storage.h"

#include <algorithm>
#include <utility>

namespace shardwave {

class NotingStorage::Source : public ByteSource {
 public:
  Source(const NotingStorage& storage, Cell cell)
      : storage_(storage), cell_(std::move(cell)), bytes_(storage.origin_.open(cell_)) {}

  const std::string& name() const override { return bytes_->name(); }
  std::uint64_t size() const override { return bytes_->size(); }

  void will_read(std::uint64_t offset, std::uint64_t size) const override {
    if (offset >= cell_.size) return;
    const std::scoped_lock lock(storage_.mutex_);
    storage_.ranges_.push_back({cell_, offset, std::min(size, cell_.size - offset)});
  }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    will_read(offset, out.size());
    bytes_->read(offset, out);
  }

  const NotingStorage& storage_;
  Cell cell_;
  ByteSourcePtr bytes_;
};

ByteSourcePtr NotingStorage::open(const Cell& cell) const { return std::make_shared<Source>(*this, cell); }

}  // namespace shardwave
