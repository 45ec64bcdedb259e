#include "shardwave/trainer/metrics/profile_tables.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/files.h"

namespace shardwave {
namespace {

TEST(ProfileTables, KernelsOfAGpuHaveATableOfTheirOwn) {
  const test::TempFolder folder;
  test::write_file(folder / "trace.json", R"({"traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "tid": 7, "ts": 0, "dur": 50},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 7, "ts": 10, "dur": 5},
    {"ph": "X", "cat": "gpu_user_annotation", "name": "forward", "tid": 7, "ts": 20, "dur": 4000},
    {"ph": "X", "cat": "kernel", "name": "sgemm", "tid": 7, "ts": 20, "dur": 1000},
    {"ph": "X", "cat": "kernel", "name": "sgemm", "tid": 7, "ts": 2000, "dur": 2000},
    {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "tid": 13, "ts": 30, "dur": 500}]})");
  write_profile_tables(folder.path(), 10);
  EXPECT_THAT(
      test::read_file(folder / "kernels-by-time.txt"),
      testing::MatchesRegex("[^\n]*\n +3.000 +3.000 +2 .* sgemm\n +0.500 +0.500 +1 .* Memcpy HtoD\n"));
  EXPECT_THAT(test::read_file(folder / "operators-by-time.txt"),
              testing::MatchesRegex("[^\n]*\n +0.050 +0.050 +1 [^\n]* aten::mm\n"));
}

TEST(ProfileTables, AnOperatorsGpuTimeIsThatOfItsKernels) {
  const test::TempFolder folder;
  test::write_file(folder / "trace.json", R"({"traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "aten::linear", "tid": 7, "ts": 0, "dur": 90, "args": {"External id": 1}},
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "tid": 7, "ts": 5, "dur": 50, "args": {"External id": 2}},
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "tid": 8, "ts": 60, "dur": 9, "args": {"External id": 3}},
    {"ph": "X", "cat": "kernel", "name": "gemm", "tid": 7, "ts": 200, "dur": 1000, "args": {"External id": 2}},
    {"ph": "X", "cat": "kernel", "name": "sum", "tid": 7, "ts": 1200, "dur": 2000, "args": {"External id": 2}},
    {"ph": "X", "cat": "kernel", "name": "bias", "tid": 7, "ts": 3200, "dur": 500, "args": {"External id": 1}},
    {"ph": "X", "cat": "kernel", "name": "gemm", "tid": 7, "ts": 4000, "dur": 4000, "args": {"External id": 3}}]})");
  write_profile_tables(folder.path(), 10);
  EXPECT_THAT(
      test::read_file(folder / "operators-by-gpu-time.txt"),
      testing::MatchesRegex("[^\n]*\n +7.000 +7.000 +2 .* aten::mm\n +0.500 +3.500 +1 .* aten::linear\n"));
}

}  // namespace
}  // namespace shardwave
