#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/columnar/parquet/packed_numbers.h"
#include "shardwave/dataio/columnar/parquet/pages.h"
#include "shardwave/dataio/columnar/parquet/parquet_file.h"

namespace shardwave::columnar {
namespace {

using Packing = ListPiece::Packing;

/// Learns the shape of one row from its levels.
class ShapeOfLevels {
 public:
  explicit ShapeOfLevels(const PageRun& run) : run_(run), lengths_(run.filled.size(), kClosed) {}

  void add(std::uint8_t repetition, std::uint8_t definition) {
    const std::size_t axes = lengths_.size();
    if (repetition == axes && definition == run_.present && lengths_.back() > 0) {
      ++lengths_.back();
      return;
    }
    close_from(repetition);
    for (std::size_t axis = std::max<std::size_t>(repetition, 1) - 1; axis < axes; ++axis) {
      require(axis >= repetition || (lengths_[axis] > 0 && definition >= run_.filled[axis]),
              "a list has a gap");
      if (axis >= repetition) lengths_[axis] = 0;
      if (definition < run_.filled[axis]) return;
      ++lengths_[axis];
    }
    if (definition != run_.present) list_.flaw = NumberList::Flaw::kNulls;
  }

  /// Gives the row without its pieces, and starts the next.
  NumberList finish() {
    close_from(0);
    for (std::int64_t& length : list_.shape) length = std::max<std::int64_t>(length, 0);
    return std::exchange(list_, fresh());
  }

 private:
  static constexpr std::int64_t kClosed = -1;

  NumberList fresh() const { return {.shape = Shape(lengths_.size(), kClosed)}; }

  void close_from(std::size_t first_axis) {
    for (std::size_t axis = first_axis; axis < lengths_.size(); ++axis) {
      const std::int64_t length = std::exchange(lengths_[axis], kClosed);
      if (length == kClosed) continue;
      if (list_.shape[axis] != kClosed && list_.shape[axis] != length) list_.flaw = NumberList::Flaw::kRagged;
      list_.shape[axis] = length;
    }
  }

  const PageRun& run_;
  /// Of the lists that have begun.
  Shape lengths_;
  NumberList list_ = fresh();
};

/// Finds where stretches of a page's numbers lie.
class PagePieces {
 public:
  PagePieces(PageReader& pages, DataPage& page) : page_(page), width_(pages.run().form.bytes) {
    if (page.uses_dictionary()) {
      DictionaryPage& dictionary = pages.dictionary();
      const std::uint64_t entries = dictionary.values.fixed().size() / width_;
      require(std::ranges::max(page.indices()) < entries, "a value is missing from its dictionary");
      shared_ = {.packing = Packing::kDictionary,
                 .bits = static_cast<unsigned char>(page.encoded.front()),
                 .dictionary_place = dictionary.content.place_of(dictionary.values.fixed())};
      runs_ = find_runs(page.encoded.substr(1), shared_.bits, page.values);
      return;
    }
    // This refuses what cannot be decoded later.
    const PageValues values(page.encoding, pages.run().form, page.encoded, page.values);
    if (page.values == 0 || page.encoding == Encoding::kPlain) return;
    require(!values.fixed().empty(), "a page of numbers is encoded as text");
    const bool has_deltas = page.encoding == Encoding::kDeltas;
    shared_ = {.packing = has_deltas ? Packing::kDeltas : Packing::kSplitBytes,
               .place = page.content.place_of(has_deltas ? page.encoded
                                                         : page.encoded.substr(0, page.values * width_))};
  }

  ListPiece piece(std::uint64_t first, std::uint64_t end) {
    ListPiece piece = shared_;
    piece.count = end - first;
    if (piece.packing == Packing::kPlain) {
      piece.place = page_.content.place_of(page_.encoded.substr(first * width_, piece.count * width_));
    } else if (piece.packing == Packing::kDictionary) {
      const RunStart from = *(std::ranges::upper_bound(runs_, first, {}, &RunStart::first) - 1);
      const RunStart to = *std::ranges::lower_bound(runs_, end, {}, &RunStart::first);
      piece.skipped = first - from.first;
      piece.place = page_.content.place_of(page_.encoded.substr(1 + from.offset, to.offset - from.offset));
    } else {
      piece.skipped = first;
    }
    return piece;
  }

 private:
  DataPage& page_;
  std::uint64_t width_;
  ListPiece shared_;
  std::vector<RunStart> runs_;
};

/// A row may go on over several pages.
class ListScan {
 public:
  ListScan(const ByteSource& file, std::string_view plan, const TakeList& take)
      : pages_(file, PageRun::from_plan(plan)), shape_(pages_.run()), take_(take) {}

  void run() {
    for (std::optional<DataPage> page = pages_.next(); page; page = pages_.next()) add_page(*page);
    require(rows_ == pages_.run().rows, "a column has too few rows");
    finish_row();
  }

 private:
  void add_page(DataPage& page) {
    PagePieces finder(pages_, page);
    const std::uint8_t present = pages_.run().present;
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    const auto add_piece = [&] {
      if (end > first) pieces_.push_back(finder.piece(first, end));
      first = end;
    };
    for (std::size_t i = 0; i < page.definitions.size(); ++i) {
      if (page.repetitions[i] == 0) {
        add_piece();
        if (rows_ > 0) finish_row();
        require(++rows_ <= pages_.run().rows, "a column has too many rows");
      }
      shape_.add(page.repetitions[i], page.definitions[i]);
      end += page.definitions[i] == present ? 1 : 0;
    }
    add_piece();
  }

  void finish_row() {
    NumberList list = shape_.finish();
    list.pieces = std::exchange(pieces_, {});
    take_(std::move(list));
  }

  PageReader pages_;
  ShapeOfLevels shape_;
  const TakeList& take_;
  std::vector<ListPiece> pieces_;
  std::uint64_t rows_ = 0;
};

}  // namespace

void scan_parquet_lists(const ByteSource& file, std::string_view plan, const TakeList& take) {
  ListScan(file, plan, take).run();
}

void unpack_list_piece(const ListPiece& piece, std::string_view stored, std::string_view dictionary,
                       std::uint32_t width, std::uint64_t first, std::span<char> out) {
  const std::uint64_t count = out.size() / width;
  first += piece.skipped;
  if (piece.packing == Packing::kDictionary) {
    const auto indices = decode_runs<std::uint32_t>(stored, piece.bits, first + count);
    for (std::uint64_t i = 0; i < count; ++i)
      std::memcpy(&out[i * width],
                  part_in(dictionary, std::uint64_t{indices[first + i]} * width, width).data(), width);
  } else if (piece.packing == Packing::kDeltas) {
    Cursor in(stored);
    const std::vector<std::uint64_t> numbers = take_deltas(in, kMaxPageValues);
    require(first + count <= numbers.size(), "a page has too few values");
    for (std::uint64_t i = 0; i < count; ++i) std::memcpy(&out[i * width], &numbers[first + i], width);
  } else {
    for (std::uint64_t byte = 0; byte < width; ++byte) {
      const std::string_view stream = part_in(stored, (byte * (stored.size() / width)) + first, count);
      for (std::uint64_t i = 0; i < count; ++i) out[(i * width) + byte] = stream[i];
    }
  }
}

}  // namespace shardwave::columnar
