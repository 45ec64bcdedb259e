#include "shardwave/loaders/batching/prefetcher.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>

#include "shardwave/dataio/core/random.h"
#include "support/errors.h"

namespace shardwave::test {
namespace {

constexpr std::int64_t kSize = 7;

/// Writes each place's number, after a delay that makes places finish out of order.
class Numbers : public BatchMaker {
 public:
  explicit Numbers(std::int64_t first_fault = -1) : first_fault_(first_fault) {}

  Batch start(std::int64_t step) const override {
    ++started_;
    return {.step = step, .size = kSize, .arrays = {{"number", Array(DType::kInt64, {kSize})}}};
  }

  void fill(Batch& batch, std::int64_t place) const override {
    const std::int64_t number = (batch.step * kSize) + place;
    std::this_thread::sleep_for(
        std::chrono::microseconds(RandomKey(static_cast<std::uint64_t>(number)).below(300)));
    if (first_fault_ >= 0 && number >= first_fault_) throw std::runtime_error(std::to_string(number));
    batch["number"].values<std::int64_t>()[static_cast<std::size_t>(place)] = number;
    ++filled_;
  }

  std::int64_t started() const { return started_; }
  std::int64_t finished() const { return filled_ / kSize; }

 private:
  std::int64_t first_fault_;
  mutable std::atomic<std::int64_t> started_ = 0;
  mutable std::atomic<std::int64_t> filled_ = 0;
};

TEST(Prefetcher, DeliversWholeBatchesInOrder) {
  for (const int threads : {1, 2}) {
    const Numbers numbers;
    Prefetcher prefetcher(numbers, 5, {.threads = threads, .batches = 3});
    std::int64_t expected = 5 * kSize;
    for (int step = 0; step < 40; ++step) {
      const Batch batch = prefetcher.take();
      for (const std::int64_t number : batch["number"].values<std::int64_t>()) ASSERT_EQ(number, expected++);
    }
  }
}

TEST(Prefetcher, RunsAheadByItselfButOnlyAsFarAsItMay) {
  const Numbers numbers;
  Prefetcher prefetcher(numbers, 0, {.threads = 2, .batches = 3});
  for (std::int64_t taken = 0; taken < 40; ++taken) {
    // A pipeline that had room for a further batch would begin it while it fills these.
    while (numbers.finished() < taken + 3) std::this_thread::yield();
    EXPECT_EQ(numbers.started(), taken + 3);
    prefetcher.take();
  }
}

TEST(Prefetcher, ThrowsTheFirstFaultAfterAllBatchesBeforeIt) {
  const Numbers numbers((2 * kSize) + 3);
  Prefetcher prefetcher(numbers, 0, {.threads = 2, .batches = 8});
  EXPECT_EQ(prefetcher.take().step, 0);
  EXPECT_EQ(prefetcher.take().step, 1);
  EXPECT_EQ(message_of<std::runtime_error>([&] { prefetcher.take(); }), "17");
}

}  // namespace
}  // namespace shardwave::test
