#include "shardwave/dataio/columns/file_scans.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "shardwave/dataio/columns/few_reads.h"
#include "shardwave/dataio/columns/file_checksums.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

/// A stored finding is this, the scan and the remedy.
struct FindingHeader {
  std::uint64_t content = 0;
  std::uint32_t is_faulty = 0;
  std::uint32_t remedy_bytes = 0;
};

std::string stored_finding(std::uint64_t content, std::string_view scan,
                           std::optional<std::string_view> remedy = {}) {
  const FindingHeader header{content, remedy ? 1U : 0U,
                             static_cast<std::uint32_t>(remedy.value_or("").size())};
  return std::string(text_of(record_bytes(header))).append(scan).append(remedy.value_or(""));
}

}  // namespace

FileFinding::FileFinding(std::string_view stored) {
  FindingHeader header;
  if (stored.size() >= sizeof header) std::memcpy(&header, stored.data(), sizeof header);
  if (stored.size() < sizeof header + header.remedy_bytes) throw_damaged_index(index_folder());
  content = header.content;
  scan = stored.substr(sizeof header, stored.size() - sizeof header - header.remedy_bytes);
  if (header.is_faulty != 0) remedy = stored.substr(stored.size() - header.remedy_bytes);
}

FileScans::FileScans(const FileTable& table, FileScanner scanner, const OpenOptions& options)
    : table_(table),
      scanner_(std::move(scanner)),
      work_({.source = table.files().source,
             .kind = "scans-1 " + table.key(),
             .items = table.items(),
             .work = [this](std::uint64_t number) { return scan(number); },
             .is_lasting = [](std::string_view stored) { return !FileFinding(stored).remedy; },
             .task = "indexing"},
            options) {
  if (const IndexPtr index = work_.find_index()) all_.get([&] { return All{index}; });
}

const FileScans::All& FileScans::all() const {
  return all_.get(
      [&] { return All{work_.finish([&](IndexWriter& writer) { return write_index(writer); })}; });
}

std::string FileScans::scan(std::uint64_t number) const {
  if (table_.record(number).faulty != 0) return stored_finding(0, "", "");
  std::uint64_t content = 0;
  try {
    const ByteSourcePtr bytes = with_few_reads(table_.open_listed(number), scanner_.reads_all);
    content = sampled_checksum(*bytes);
    return stored_finding(content, scanner_.scan(bytes));
  } catch (const DataError& fault) {
    return stored_finding(content, fault.finding(), fault.remedy());
  }
}

HeldScan FileScans::stored(std::uint64_t number) const {
  constexpr std::size_t kLargeBytes = 1U << 15U;
  if (const All* whole = find_all()) return {whole->places[number].in(whole->text)};
  InMemory& memory = in_memory_.get();
  const std::shared_ptr<Entry> entry = memory.entries.get(number, [] { return std::make_shared<Entry>(); });
  const std::scoped_lock lock(entry->mutex);
  std::shared_ptr<const std::string> value = entry->stored.lock();
  if (!value) {
    entry->stored = value = std::make_shared<const std::string>(work_.result(number));
    if (FileFinding(*value).remedy) table_.note_damage(number);
  }
  if (value->size() < kLargeBytes) {
    entry->kept = value;
  } else {
    memory.large.get(number, [&] { return value; });
  }
  return {*value, value};
}

bool FileScans::is_little_left() const {
  constexpr std::uint64_t kRuns = 8;
  constexpr std::uint64_t kRunFiles = 1024;
  constexpr std::uint64_t kFewFiles = 4;
  constexpr std::uint64_t kFewBytes = 8U << 20U;
  // Opening a file costs about as much as reading so many bytes.
  constexpr std::uint64_t kBytesForOpening = 512;
  const std::uint64_t count = table_.file_count();
  std::uint64_t files = 0;
  const auto weight_of = [&](std::uint64_t number) {
    ++files;
    return table_.record(number).size + kBytesForOpening;
  };
  std::uint64_t left = 0;
  std::uint64_t seen = 0;
  for (std::uint64_t run = 0; run < kRuns; ++run) {
    const std::uint64_t first = run * count / kRuns;
    const std::uint64_t end = std::min(first + kRunFiles, (run + 1) * count / kRuns);
    left += work_.weight_left(first, end, weight_of);
    seen += end - first;
  }
  const auto scaled = [&](std::uint64_t sum) { return static_cast<__uint128_t>(sum) * count / seen; };
  return files == 0 || scaled(files) <= kFewFiles ||
         scaled(left) <= std::max(kFewBytes, table_.stored_bytes() / 100);
}

Json FileScans::write_index(IndexWriter& writer) const {
  // Stored formats depend on these sums. In the identity, each block of rows is followed by its new files.
  constexpr std::uint64_t kRowsInBlock = 1U << 14U;
  const Records<std::uint64_t>& numbers = table_.file_numbers();
  RunningChecksum identity;
  RunningChecksum readable_content;
  RunningChecksum content;
  std::uint64_t bytes = 0;
  std::uint64_t rows = 0;
  std::uint64_t named_files = 0;
  bool covers_all_bytes = true;
  const auto add_block_of_rows = [&] {
    const auto block = numbers.range(rows, std::min(kRowsInBlock, numbers.size() - rows));
    identity.add(std::as_bytes(block));
    rows += block.size();
    for (const std::uint64_t number : block) named_files += number == named_files ? 1 : 0;
  };
  SectionWriter& text = writer.section("text");
  SectionWriter& places = writer.section("places");
  work_.for_each_result([&](std::uint64_t number, std::string_view stored) {
    while (number >= named_files && rows < numbers.size()) add_block_of_rows();
    const FileFinding finding(stored);
    const FileTable::Record& record = table_.record(number);
    places.add(text.add_text(stored));
    if (finding.remedy && record.faulty == 0) writer.section("damaged").add(number);
    const std::uint64_t size = finding.remedy ? 0 : record.size;
    bytes += size;
    covers_all_bytes =
        covers_all_bytes && (record.faulty != 0 || (record.size > 0 && record.size <= kMostBytesReadWhole));
    identity.add(record_bytes(table_.identity_of_file(number, size)));
    readable_content.add(record_bytes(finding.remedy ? 0 : finding.content));
    content.add(record_bytes(finding.content));
  });
  while (rows < numbers.size()) add_block_of_rows();
  return {{"identity", identity.value()},
          {"bytes", bytes},
          {"readable_content", readable_content.value()},
          {"content", content.value()},
          {"covers_all_bytes", covers_all_bytes}};
}

}  // namespace shardwave
