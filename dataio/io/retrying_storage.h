#pragma once

#include <chrono>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Opens and reads again after a TransientIoError, with pauses that double. The eighth failure is thrown.
class RetryingStorage : public Storage {
 public:
  /// `origin` outlives this object.
  RetryingStorage(const Storage& origin, Observer observer,
                  std::chrono::milliseconds first_pause = std::chrono::milliseconds(100));

  ByteSourcePtr open(const Cell& cell) const override;

 private:
  class Source;
  template <class Attempt>
  auto retrying(const Attempt& attempt) const;

  const Storage& origin_;
  Observer observer_;
  std::chrono::milliseconds first_pause_;
};

}  // namespace shardwave
