#include <gmock/gmock.h>
#include <hdf5.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/sharder/cache/node_cache.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave {
namespace {

using Lengths = std::vector<hsize_t>;
enum class Filter : std::uint8_t { kGzip, kShuffle, kFletcher32, kScaleOffset };

/// A file that libhdf5 wrote, in which each value is its own position.
class Ramp {
 public:
  Ramp(const Lengths& shape, const Lengths& chunk, const std::vector<Filter>& filters,
       bool big_endian = false)
      : rows_(shape[0]), row_values_(shape[1] * shape[2]) {
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (!chunk.empty()) H5Pset_chunk(creation, 3, chunk.data());
    for (const Filter filter : filters) {
      if (filter == Filter::kGzip) H5Pset_deflate(creation, 1);
      if (filter == Filter::kShuffle) H5Pset_shuffle(creation);
      if (filter == Filter::kFletcher32) H5Pset_fletcher32(creation);
      if (filter == Filter::kScaleOffset) H5Pset_scaleoffset(creation, H5Z_SO_INT, 0);
    }
    std::vector<std::int64_t> values(rows_ * row_values_);
    std::iota(values.begin(), values.end(), 0);
    const hid_t file = H5Fcreate(path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t space = H5Screate_simple(3, shape.data(), nullptr);
    const hid_t array = H5Dcreate2(file, "data", big_endian ? H5T_STD_I64BE : H5T_STD_I64LE, space,
                                   H5P_DEFAULT, creation, H5P_DEFAULT);
    EXPECT_GE(H5Dwrite(array, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), 0);
    for (const hid_t id : {array, space, creation, file}) H5Idec_ref(id);
    dataset_.emplace(path());
  }

  std::string path() const { return folder_ / "ramp.h5"; }

  bool reads_right(const Storage& storage = local_storage(), std::uint64_t first_row = 0) const {
    const auto& column = dataset_->arrays("waveform");
    std::vector<std::int64_t> expected(row_values_);
    for (std::uint64_t i = 0; i < rows_; ++i) {
      const std::uint64_t row = (first_row + i) % rows_;
      std::iota(expected.begin(), expected.end(), row * row_values_);
      if (!std::ranges::equal(column.read(row, storage).values<std::int64_t>(), expected)) return false;
    }
    return true;
  }

  void read_right_in_threads(const Storage& storage) const {
    std::vector<std::jthread> threads(4);
    for (std::size_t i = 0; i < threads.size(); ++i)
      threads[i] = std::jthread([&, i] { EXPECT_TRUE(reads_right(storage, 7 * i)); });
  }

 private:
  test::TempFolder folder_;
  std::uint64_t rows_;
  std::uint64_t row_values_;
  std::optional<Dataset> dataset_;
};

class CountingStorage : public Storage {
 public:
  ByteSourcePtr open(const Cell& cell) const override {
    ++opened;
    return local_storage().open(cell);
  }
  mutable std::atomic<int> opened = 0;
};

TEST(Hdf5, AnyChunksAndAnyOrderOfFiltersGiveTheValues) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    const Lengths shape{1 + key.with(0).below(9), 1 + key.with(1).below(4), 1 + key.with(2).below(700)};
    Lengths chunk;
    std::vector<Filter> filters;
    for (std::uint64_t i = 0; i < 3 && seed % 10 != 0; ++i) {
      chunk.push_back(
          key.with("whole").with(i).below(3) == 0 ? shape[i] : 1 + key.with("chunk").with(i).below(shape[i]));
      if (key.with("filter").with(i).below(3) == 0) continue;
      const auto place = static_cast<std::ptrdiff_t>(key.with("place").with(i).below(filters.size() + 1));
      filters.insert(filters.begin() + place, static_cast<Filter>(i));
    }
    const Ramp ramp(shape, chunk, filters, seed % 3 == 0);
    const test::TempFolder cache;
    EXPECT_TRUE(ramp.reads_right());
    EXPECT_TRUE(ramp.reads_right(NodeCache(cache.path(), local_storage(), {})));
  }
}

TEST(Hdf5, ALargeChunkIsDecodedOnceForAllRowsAndThreads) {
  const Ramp ramp({100, 1, 5000}, {50, 1, 5000}, {Filter::kGzip});
  const CountingStorage storage;
  ramp.read_right_in_threads(storage);
  EXPECT_EQ(storage.opened, 2);
}

// We undo gzip ourselves, and leave scale-offset to the library.
class Hdf5Readers : public testing::TestWithParam<Filter> {
 protected:
  Ramp ramp{{200, 3, 500}, {1, 3, 500}, {GetParam()}};
};

TEST_P(Hdf5Readers, ThreadsAndForkedWorkersGetTheSameValues) {
  ramp.read_right_in_threads(local_storage());
  std::vector<pid_t> workers(3);
  for (pid_t& worker : workers) {
    worker = ::fork();
    if (worker == 0) ::_exit(ramp.reads_right(local_storage(), ::getpid()) ? 0 : 1);
  }
  EXPECT_TRUE(ramp.reads_right());
  for (const pid_t worker : workers) {
    int status = -1;
    ::waitpid(worker, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_P(Hdf5Readers, ShrinkingWhileOpenIsAnError) {
  ASSERT_TRUE(ramp.reads_right());
  std::filesystem::resize_file(ramp.path(), 4000);
  EXPECT_THAT(test::message_of<IoError>([&] { ramp.reads_right(); }), testing::HasSubstr("ramp.h5: changed"));
}

INSTANTIATE_TEST_SUITE_P(Filters, Hdf5Readers, testing::Values(Filter::kGzip, Filter::kScaleOffset));

}  // namespace
}  // namespace shardwave
