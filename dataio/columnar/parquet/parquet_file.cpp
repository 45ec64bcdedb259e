#include "shardwave/dataio/columnar/parquet/parquet_file.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/columnar/parquet/leaf_rows.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave::columnar {
namespace {

Codec codec_numbered(std::uint64_t number) {
  switch (number) {
    case 0:
      return Codec::kNone;
    case 1:
      return Codec::kSnappy;
    case 2:
      return Codec::kGzip;
    case 5:
      return Codec::kLz4Hadoop;
    case 6:
      return Codec::kZstd;
    case 7:
      return Codec::kLz4Block;
    default:
      throw_unsupported(number == 3 ? "LZO compression"
                                    : (number == 4 ? "Brotli compression" : "an unknown compression"));
  }
}

/// One leaf in one row group.
struct Chunk {
  PageRun run;
  /// Where its pages are listed. May be empty.
  Range offset_index;
};

Block read_footer(const ByteSource& file) {
  constexpr std::uint64_t kEndBytes = 8;
  const std::string end = file.read_text(file.size() - std::min(file.size(), kEndBytes), kEndBytes);
  if (end.ends_with("PARE")) throw_unsupported("encryption");
  require(file.size() > kEndBytes && end.ends_with("PAR1"), "it lacks the footer of a Parquet file");
  const std::uint64_t size = little_endian(std::string_view(end).substr(0, 4));
  require(size <= file.size() - kEndBytes, "its footer is longer than it");
  if (size > kMaxMetadataBytes) throw_unsupported("a footer of over 64 MiB");
  return read_block(file, {file.size() - kEndBytes - size, size});
}

/// Divides a chunk at the pages that its offset index lists, each of which starts a row.
std::vector<PageRun> divided(const PageRun& whole, const Thrift& index) {
  std::vector<PageRun> runs;
  std::uint64_t first_row = 0;
  for (const Thrift& page : index.at(1).items) {
    const std::uint64_t offset = page.count(1);
    const std::uint64_t row = page.count(3);
    const std::uint64_t latest = runs.empty() ? whole.pages.offset : runs.back().pages.offset;
    require(offset >= latest && offset < whole.pages.end() && row >= first_row && row <= whole.rows,
            "its index of pages is out of order");
    if (!runs.empty() && (offset - latest < kSlabBytes || row == first_row || row == whole.rows)) continue;
    PageRun next = whole;
    next.pages = {offset, whole.pages.end() - offset};
    next.dictionary = runs.empty() ? Range{latest, offset - latest} : runs.back().dictionary;
    if (!runs.empty()) {
      runs.back().pages.size = offset - latest;
      runs.back().rows = row - first_row;
      first_row = row;
    }
    next.rows = whole.rows - first_row;
    runs.push_back(std::move(next));
  }
  return runs.size() > 1 ? runs : std::vector{whole};
}

class ParquetFile : public ColumnarFile {
 public:
  explicit ParquetFile(const ByteSourcePtr& file) : file_(file, kUsualFooterBytes) {
    const Block footer = read_footer(file_);
    Cursor in(footer.bytes);
    const Thrift metadata = take_thrift_struct(in);
    schema_ = read_parquet_schema(metadata.at(2).items);
    outline_ = {.maps = schema_.maps, .checksum = checksum(footer.bytes), .is_parquet = true};
    for (const ParquetLeaf& leaf : schema_.leaves)
      outline_.leaves.push_back({path_of(leaf.steps), leaf.type});
    for (const Thrift& group : metadata.at(4).items) add_group(group);
    if (const Thrift* pairs = metadata.find(5)) {
      for (const Thrift& pair : pairs->items) {
        if (pair.at(1).text == "huggingface") outline_.hub_metadata = pair.at(2).text;
      }
    }
  }

  const Outline& outline() const override { return outline_; }

  void read_rows(const std::vector<bool>& wanted, const std::function<void(Json&)>& take) override {
    Allowance allowance(file_.size());
    for (std::size_t first = 0; first < groups_.size();) {
      const std::size_t end = hold_groups(first, wanted);
      for (; first < end; ++first) read_group(groups_[first], wanted, allowance, take);
    }
    file_.hold({});
  }

  std::vector<Slab> slabs(std::size_t leaf) override {
    const auto is_divided = [](const Chunk& chunk) {
      return chunk.offset_index.size > 0 && chunk.run.pages.size > kSlabBytes;
    };
    std::vector<Range> indexes;
    for (const Group& group : groups_) {
      if (is_divided(group.at(leaf))) indexes.push_back(group[leaf].offset_index);
    }
    file_.hold(indexes);
    std::vector<Slab> slabs;
    for (const Group& group : groups_) {
      const Chunk& chunk = group[leaf];
      const Block index = read_block(file_, is_divided(chunk) ? chunk.offset_index : Range{});
      Cursor in(index.bytes);
      // The dictionary's bytes count with the first.
      std::uint64_t start = chunk.run.pages.offset;
      for (const PageRun& run :
           in.is_done() ? std::vector{chunk.run} : divided(chunk.run, take_thrift_struct(in)))
        slabs.push_back({run.rows, run.pages.end() - std::exchange(start, run.pages.end()), run.to_plan()});
    }
    return slabs;
  }

 private:
  using Group = std::vector<Chunk>;
  static constexpr std::uint64_t kUsualFooterBytes = 1U << 17U;

  void add_group(const Thrift& group) {
    constexpr std::uint64_t kMostRows = std::uint64_t{1} << 40U;
    const std::uint64_t rows = group.count(3);
    if (rows == 0 || schema_.leaves.empty()) return;
    const std::vector<Thrift>& columns = group.at(1).items;
    require(columns.size() == schema_.leaves.size() && rows <= kMostRows - outline_.rows,
            "a row group does not fit its schema");
    outline_.rows += rows;
    Group& chunks = groups_.emplace_back();
    for (std::size_t leaf = 0; leaf < columns.size(); ++leaf)
      chunks.push_back(chunk_of(columns[leaf], leaf, rows));
  }

  Chunk chunk_of(const Thrift& column, std::size_t number, std::uint64_t rows) {
    if (column.find(8) != nullptr) throw_unsupported("encryption");
    if (column.find(1) != nullptr && !column.at(1).text.empty()) throw_unsupported("columns in other files");
    const ParquetLeaf& leaf = schema_.leaves[number];
    const Thrift& stated = column.at(3);
    // Writers put 0 for a dictionary that is not there.
    const auto dictionary = static_cast<std::uint64_t>(stated.number_or(11, 0));
    const std::uint64_t start = dictionary > 0 ? std::min(dictionary, stated.count(9)) : stated.count(9);
    Chunk chunk{{.pages = range_within(start, stated.count(7), file_.size()),
                 .codec = codec_numbered(stated.count(4)),
                 .form = {leaf.type.bytes, leaf.is_bool},
                 .rows = rows,
                 .most_values = stated.count(5),
                 .present = leaf.steps.back().present}};
    require(chunk.run.most_values >= rows, "a column has too few rows");
    for (const PathStep& step : leaf.steps) {
      if (step.repeats != 0) chunk.run.filled.push_back(step.filled);
    }
    if (column.find(4) != nullptr && column.find(5) != nullptr)
      chunk.offset_index = range_within(column.count(4), column.count(5), file_.size());
    Leaf& totals = outline_.leaves[number];
    totals.values += std::min(chunk.run.most_values, kMaxPageValues << 8U);
    totals.bytes += stated.count(6);
    totals.can_be_entered = totals.can_be_entered && can_be_entered(chunk.run.codec);
    return chunk;
  }

  /// The fields of neighbouring groups often meet, so several are read together. Returns the end of those.
  std::size_t hold_groups(std::size_t first, const std::vector<bool>& wanted) {
    constexpr std::uint64_t kHeldBytes = 16U << 20U;
    std::vector<Range> ranges;
    std::size_t end = first;
    for (std::uint64_t bytes = 0; end < groups_.size() && bytes < kHeldBytes; ++end) {
      for (std::size_t leaf = 0; leaf < wanted.size(); ++leaf) {
        const Range pages = groups_[end].at(leaf).run.pages;
        if (!wanted[leaf] || pages.size > kHeldBytes) continue;
        ranges.push_back(pages);
        bytes += pages.size;
      }
    }
    file_.hold(std::move(ranges));
    return end;
  }

  void read_group(const Group& group, const std::vector<bool>& wanted, Allowance& allowance,
                  const std::function<void(Json&)>& take) {
    std::vector<LeafRows> leaves;
    for (std::size_t leaf = 0; leaf < wanted.size(); ++leaf) {
      if (wanted[leaf]) leaves.emplace_back(file_, schema_.leaves[leaf], group[leaf].run);
    }
    for (std::uint64_t i = 0; i < group.front().run.rows; ++i) {
      allowance.spend(0);
      Json row = Json::object();
      for (LeafRows& leaf : leaves) leaf.add_to(row, allowance);
      take(row);
    }
    for (LeafRows& leaf : leaves) require(leaf.is_done(), "a column has too many rows");
  }

  HeldRanges file_;
  ParquetSchema schema_;
  Outline outline_;
  std::vector<Group> groups_;
};

}  // namespace

std::unique_ptr<ColumnarFile> open_parquet(const ByteSourcePtr& file) {
  return std::make_unique<ParquetFile>(file);
}

}  // namespace shardwave::columnar
