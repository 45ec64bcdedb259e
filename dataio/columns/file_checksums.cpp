#include "shardwave/dataio/columns/file_checksums.h"

#include <algorithm>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/file_scans.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

bool is_sampled(const FileTable& table) { return table.stored_bytes() > kMostBytesUnsampled; }

std::uint64_t checksum_of_file(const FileTable& table, std::uint64_t number) {
  if (table.record(number).faulty != 0) return 0;
  if (is_sampled(table)) {
    if (const auto scanned = table.scans().work().find_result(number)) return FileFinding(*scanned).content;
  }
  try {
    const ByteSourcePtr file = table.open_listed(number);
    return is_sampled(table) ? sampled_checksum(*file) : checksum_of_all(*file);
  } catch (const DataError&) {
    return 0;  // Reading the row reports it.
  }
}

WorkRequest checksums_of(const FileTable& table) {
  return {.source = table.files().source,
          .kind = (is_sampled(table) ? "sampled-sums-1 " : "sums-1 ") + table.key(),
          .items = table.items(),
          .work =
              [&table](std::uint64_t number) {
                return std::string(text_of(record_bytes(checksum_of_file(table, number))));
              },
          .task = "checksumming"};
}

}  // namespace

std::uint64_t checksum_of_all(const ByteSource& bytes) {
  constexpr std::uint64_t kAtOnce = 1U << 20U;
  std::uint64_t sum = 0;
  for (std::uint64_t offset = 0; offset < bytes.size(); offset += kAtOnce)
    sum = checksum(bytes.read_text(offset, kAtOnce), sum);
  return sum;
}

std::uint64_t spread_checksum(const ByteSource& bytes, std::uint64_t most_bytes) {
  if (bytes.size() <= most_bytes) return checksum(bytes.read_text(0, bytes.size()));
  constexpr std::uint64_t kBlocks = 5;
  const std::uint64_t block_bytes = std::min<std::uint64_t>(bytes.size(), 4096);
  const std::uint64_t last = bytes.size() - block_bytes;
  std::uint64_t sum = 0;
  for (std::uint64_t block = 0; block < kBlocks; ++block)
    sum = checksum(bytes.read_text(last * block / (kBlocks - 1), block_bytes), sum);
  return sum;
}

std::uint64_t checksum_of_listed(const FileTable& table, const Observer& observer) {
  if (table.is_scanned()) {
    const Json& scanned = table.scans().all().index->summary();
    if (is_sampled(table) || scanned.at("covers_all_bytes").get<bool>()) return scanned.at("content");
  }
  const SharedWork work(checksums_of(table), {.observer = observer});
  const auto build = [&](IndexWriter& writer) {
    RunningChecksum content;
    work.for_each_result([&](std::uint64_t /*number*/, std::string_view sum) {
      // A journal is kept only beside an index of some size.
      writer.section("sums").append(bytes_of(sum));
      content.add(bytes_of(sum));
    });
    return Json{{"content", content.value()}};
  };
  return work.finish(build)->summary().at("content");
}

bool is_slow_to_checksum(const FileTable& table) {
  constexpr std::uint64_t kManyFiles = 100'000;
  return !table.is_scanned() && (is_sampled(table) || table.file_count() > kManyFiles);
}

void help_to_checksum(const FileTable& table, const std::stop_token& stop) {
  // Few, since the batches need the same storage.
  constexpr int kThreads = 4;
  const SharedWork work(checksums_of(table), {});
  if (work.find_index()) return;
  std::vector<std::future<void>> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i)
    threads.push_back(std::async(std::launch::async, [&] { work.help(stop); }));
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace shardwave
