#pragma once

#include <utility>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// The base of what a Storage opens.
class CellSource : public ByteSource {
 public:
  explicit CellSource(Cell cell) : cell_(std::move(cell)) {}

  const std::string& name() const final { return cell_.file; }
  std::uint64_t size() const final { return cell_.size; }

 protected:
  const Cell& cell() const { return cell_; }

 private:
  Cell cell_;
};

}  // namespace shardwave
