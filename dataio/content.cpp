#include "shardwave/dataio/content.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/file_checksums.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/formats/dataset_json/section.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/io/noting_storage.h"

// States and overlays store the result, so a change to what is sampled needs new versions of their formats.
namespace shardwave {
namespace {

constexpr std::uint64_t kSampledRuns = 256;
constexpr std::uint64_t kMostRowsInRun = 256;
constexpr std::uint64_t kRunBytes = 1U << 17U;

/// Where a row's bytes lie. What a column reads to find that out, such as a length in the metas, is not among
/// them. Empty for a bad row.
std::optional<std::vector<CellRange>> locate_row(const Column& column, std::uint64_t row) {
  try {
    const NotingStorage noting(local_storage(), /*notes_reads=*/false);
    column.will_read(row, noting);
    return noting.ranges();
  } catch (const DataError&) {
    return std::nullopt;
  }
}

/// For a row whose bytes have no place of their own, as in a virtual array of HDF5.
std::uint64_t checksum_of_values(const Column& column, std::uint64_t row) {
  try {
    if (const auto* arrays = column.as_arrays()) return checksum(arrays->read(row, local_storage()).bytes());
    const auto clip = column.as_audio()->open(row, local_storage());
    const AudioFormat format = clip->format();
    const Array samples(DType::kFloat32, {format.channels, std::min<std::int64_t>(format.frames, kRunBytes)});
    clip->read(0, {samples.values<float>().data(), format.channels, samples.shape()[1]});
    return checksum(samples.bytes());
  } catch (const DataError&) {
    return 0;
  }
}

struct ContentSample {
  std::uint64_t checksum = 0;
  /// The files that it came from.
  std::map<std::string, FileStamp> stamps;
};

/// Reads runs of neighbouring rows, spread evenly from the first to the last. To read it whole, they meet.
class RowSampler {
 public:
  RowSampler(const Column& column, std::uint64_t rows, bool is_whole)
      : column_(column),
        is_whole_(is_whole),
        rows_(rows),
        row_bytes_(std::max<std::uint64_t>(1, column.stored_bytes() / rows)),
        run_rows_(std::min({rows, kMostRowsInRun, (kRunBytes + row_bytes_ - 1) / row_bytes_})),
        runs_(std::min(is_whole ? rows : kSampledRuns, (rows + run_rows_ - 1) / run_rows_)) {}

  std::optional<std::vector<CellRange>> first_readable() const {
    for (std::uint64_t run = 0; run < runs_; ++run) {
      if (auto located = locate_row(column_, first_row_of(run))) return located;
    }
    return std::nullopt;
  }

  ContentSample sample() const {
    ContentSample all;
    ordered_for(
        runs_, 1, [&](std::uint64_t run) { return sample_run(first_row_of(run)); },
        [&](std::uint64_t, ContentSample part) {
          all.checksum = checksum(record_bytes(part.checksum), all.checksum);
          all.stamps.merge(part.stamps);
        });
    return all;
  }

 private:
  std::uint64_t first_row_of(std::uint64_t run) const {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(run) * (rows_ - run_rows_) /
                                      std::max<std::uint64_t>(1, runs_ - 1));
  }

  ContentSample sample_run(std::uint64_t first) const {
    ContentSample part;
    std::vector<CellRange> ranges;
    for (std::uint64_t row = first; row < first + run_rows_; ++row) {
      const auto located = locate_row(column_, row);
      if (!located) continue;
      if (located->empty()) part.checksum += checksum(record_bytes(row), checksum_of_values(column_, row));
      for (const CellRange& range : *located) add_once(ranges, range);
    }
    // A long row of a chunked array has many ranges.
    const std::size_t stride = is_whole_ ? 1 : 1 + (ranges.size() / (8 * run_rows_));
    for (std::size_t i = 0; i < ranges.size(); i += stride) {
      const CellRange& range = ranges[i];
      const ByteSourcePtr bytes =
          part_of(local_storage().open(range.cell), range.offset, range.size, range.cell.file);
      part.checksum =
          checksum(record_bytes(is_whole_ ? checksum_of_all(*bytes) : spread_checksum(*bytes, kRunBytes)),
                   part.checksum);
      if (range.cell.stamp) part.stamps.try_emplace(range.cell.file, *range.cell.stamp);
    }
    return part;
  }

  /// Neighbouring rows may lie in one compressed chunk.
  static void add_once(std::vector<CellRange>& ranges, const CellRange& range) {
    const auto is_same = [&](const CellRange& known) {
      return known.cell.offset == range.cell.offset && known.offset == range.offset &&
             known.cell.file == range.cell.file;
    };
    constexpr std::ptrdiff_t kLookedBack = 16;
    if (std::none_of(ranges.end() - std::min(kLookedBack, std::ssize(ranges)), ranges.end(), is_same))
      ranges.push_back(range);
  }

  const Column& column_;
  bool is_whole_;
  std::uint64_t rows_;
  std::uint64_t row_bytes_;
  std::uint64_t run_rows_;
  std::uint64_t runs_;
};

struct SampledFile {
  TextRef path;
  FileStamp stamp;
};

bool sampled_files_are_unchanged(const Index& index) {
  const auto files = index.records<SampledFile>("files");
  return spot_check(files.size(), true, [&](std::uint64_t i) {
    return stamp_of(std::string(files[i].path.in(index.records<char>("text")))) == files[i].stamp;
  });
}

Json write_sample(IndexWriter& writer, const ContentSample& sample) {
  // A sum, since the order of the files depends on the mount point.
  std::uint64_t stamps = 0;
  for (const auto& [path, stamp] : sample.stamps) {
    writer.section("files").add(SampledFile{writer.section("text").add_text(path), stamp});
    stamps += checksum(record_bytes(stamp));
  }
  return {{"content", sample.checksum}, {"stamps", stamps}};
}

std::uint64_t checksum_of_files(const FileTable& files, const Observer& observer) {
  const std::uint64_t rows = files.files().metas->rows();
  const auto build = [&](IndexWriter& /*writer*/) {
    // Files are numbered as rows first name them.
    std::vector<std::uint64_t> first_rows;
    for (std::uint64_t row = 0, next = 0; row < rows; ++row) {
      if (!files.find_scan(row)) continue;
      const std::uint64_t number = files.cell(row).address.cells_before;
      if (number >= next) first_rows.push_back(row);
      next = std::max(next, number + 1);
    }
    std::uint64_t sum = 0;
    ordered_for(
        first_rows.size(), 1,
        [&](std::uint64_t i) { return checksum_of_all(*local_storage().open(files.cell(first_rows[i]))); },
        [&](std::uint64_t i, std::uint64_t own) {
          sum = checksum(record_bytes(own), sum);
          observer.progress({"checksumming", "files", i + 1, first_rows.size()});
        });
    return Json{{"content", sum}};
  };
  return open_index({.source = files.files().source,
                     .kind = "bytes-1 " + files.key(),
                     .inputs = files.version(),
                     .build = build},
                    {.observer = observer})
      ->summary()
      .at("content");
}

struct ColumnContent {
  std::uint64_t bytes = 0;
  std::uint64_t stamps = 0;
};

ColumnContent find_content(const Dataset& dataset, std::string_view column, bool is_whole,
                           const Observer& observer) {
  const Column& stored = dataset.column(column);
  const auto with_identity = [&](std::uint64_t bytes) {
    return checksum(record_bytes(bytes), stored.identity());
  };
  if (const FileTable* files = stored.files())
    return {with_identity(is_whole ? checksum_of_files(*files, observer) : files->content()),
            files->version()};
  // The identity of metas, and so of their text, is a checksum of all their bytes. So is that of shards.
  if (dataset.rows() == 0 || stored.as_text() != nullptr || stored.identifies_content())
    return {stored.identity()};
  const RowSampler sampler(stored, dataset.rows(), is_whole);
  const auto first = sampler.first_readable();
  if (!first) return {stored.identity()};
  // Without a file to watch, an index could not tell when it is out of date.
  if (first->empty()) return {with_identity(sampler.sample().checksum)};
  const IndexPtr index =
      open_index({.source = dataset.source(),
                  .kind = fmt::format("content-2 {} {} {}", dataset.split(), column, is_whole),
                  .inputs = checksum(first->front().cell.file, stored.identity()),
                  .is_current = sampled_files_are_unchanged,
                  .build = [&](IndexWriter& writer) { return write_sample(writer, sampler.sample()); }},
                 {.observer = observer});
  return {with_identity(index->summary().at("content")), index->summary().at("stamps")};
}

/// Files for each row are always on a disk, while arrays may lie at a URL.
bool is_small(const Column& column) {
  const FileTable* files = column.files();
  if (files == nullptr) return column.stored_bytes() <= kSampledRuns * kRunBytes;
  return (column.as_arrays() != nullptr ? column.stored_bytes() : files->readable_bytes()) <=
         kMostBytesUnsampled;
}

/// From all of its bytes, whatever its size.
std::uint64_t whole_content_of(const Dataset& dataset, std::string_view column, const Observer& observer) {
  return find_content(dataset, column, true, observer).bytes;
}

/// Changes when one of its files is written, or is copied without its time.
std::uint64_t stamps_of(const Dataset& dataset, std::string_view column) {
  return find_content(dataset, column, is_small(dataset.column(column)), {}).stamps;
}

bool holds_other_content(const Dataset& parent, const std::string& name, const Section& recorded,
                         const Observer& observer) {
  if (std::ranges::count(parent.column_names(), name) == 0) return false;
  const std::string content = recorded.text("content");
  const std::string stamps = recorded.text("stamps");
  const std::string bytes = recorded.text("bytes");
  try {
    // Data that is gone altogether cannot be mistaken for what the columns were made from.
    if (parent.column(name).unreadable().count == parent.rows()) return false;
    if (to_hex(content_of(parent, name, observer)) != content) return true;
    // Only all of the bytes tell an edit from a copy.
    return !store_of(parent.source()).is_remote() && to_hex(stamps_of(parent, name)) != stamps &&
           to_hex(whole_content_of(parent, name, observer)) != bytes;
  } catch (const DataError&) {
    return false;  // Whoever wants that column is told.
  }
}

}  // namespace

std::optional<std::string> find_changed_column(const Section& section, const Dataset& parent,
                                               const Observer& observer) {
  if (!section.has("made_from") || !section.section("made_from").has(parent.split())) return std::nullopt;
  const Section columns = section.section("made_from").section(parent.split());
  for (const std::string& name : columns.keys()) {
    if (holds_other_content(parent, name, columns.section(name), observer)) return name;
  }
  return std::nullopt;
}

std::uint64_t content_of(const Dataset& dataset, std::string_view column, const Observer& observer) {
  return find_content(dataset, column, is_small(dataset.column(column)), observer).bytes;
}

std::uint64_t listed_content_of(const Dataset& dataset, std::string_view column, const Observer& observer) {
  const Column& stored = dataset.column(column);
  // Files of arrays are always scanned, for their shapes.
  if (stored.files() == nullptr || stored.as_arrays() != nullptr)
    return content_of(dataset, column, observer);
  return checksum(record_bytes(checksum_of_listed(*stored.files(), observer)), stored.listed_identity());
}

Json describe_contents(const Dataset& split, const std::vector<std::string>& columns,
                       const Observer& observer) {
  Json contents = Json::object();
  for (const std::string& name : columns) {
    contents[name] = {{"content", to_hex(content_of(split, name, observer))},
                      {"stamps", to_hex(stamps_of(split, name))},
                      {"bytes", to_hex(whole_content_of(split, name, observer))}};
  }
  return contents;
}

}  // namespace shardwave
