#include "shardwave/dataio/io/retrying_storage.h"

#include <fmt/core.h>

#include <thread>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {

template <class Attempt>
auto RetryingStorage::retrying(const Attempt& attempt) const {
  constexpr unsigned kAttempts = 8;
  for (unsigned failures = 0;; ++failures) {
    try {
      return attempt(failures > 0);
    } catch (const TransientIoError& error) {
      if (failures + 1 == kAttempts) throw;
      if (failures == 0)
        observer_.warn(fmt::format("{}: {}; trying again", to_string(error.place()), error.finding()));
    }
    std::this_thread::sleep_for(first_pause_ * (1U << failures));
  }
}

class RetryingStorage::Source : public CellSource {
 public:
  Source(const RetryingStorage& storage, Cell opened)
      : CellSource(std::move(opened)),
        storage_(storage),
        first_(storage.retrying([&](bool) { return storage.origin_.open(cell()); })) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    // A handle that has gone stale stays so.
    storage_.retrying(
        [&](bool has_failed) { (has_failed ? storage_.origin_.open(cell()) : first_)->read(offset, out); });
  }

  const RetryingStorage& storage_;
  ByteSourcePtr first_;
};

RetryingStorage::RetryingStorage(const Storage& origin, Observer observer,
                                 std::chrono::milliseconds first_pause)
    : origin_(origin), observer_(std::move(observer)), first_pause_(first_pause) {}

ByteSourcePtr RetryingStorage::open(const Cell& cell) const { return std::make_shared<Source>(*this, cell); }

}  // namespace shardwave
