#include "shardwave/dataio/columnar/parquet/pages.h"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "shardwave/dataio/columnar/parquet/packed_numbers.h"
#include "shardwave/dataio/columnar/parquet/thrift.h"
#include "shardwave/dataio/columnar/values/columnar_file.h"

namespace shardwave::columnar {
namespace {

// The types of pages.
constexpr std::uint64_t kFirstDataPage = 0;
constexpr std::uint64_t kDictionaryPage = 2;
constexpr std::uint64_t kSecondDataPage = 3;

Encoding encoding_numbered(std::uint64_t number) {
  const auto encoding = static_cast<Encoding>(std::min<std::uint64_t>(number, 255));
  return encoding == Encoding::kPlainDictionary ? Encoding::kDictionary : encoding;
}

std::vector<std::uint8_t> levels_in(std::string_view runs, std::uint64_t highest, std::uint64_t count) {
  if (highest == 0 || count == 0) return std::vector<std::uint8_t>(count);
  std::vector<std::uint8_t> levels = decode_runs<std::uint8_t>(runs, std::bit_width(highest), count);
  require(std::ranges::max(levels) <= highest, "a page has an impossible level");
  return levels;
}

}  // namespace

std::string PageRun::to_plan() const {
  std::string plan;
  put_varints(plan, Slab::Format::kParquet, pages.offset, pages.size, dictionary.offset, dictionary.size,
              codec, form.bytes, rows, most_values, present);
  for (const std::uint8_t level : filled) put_varint(plan, level);
  return plan;
}

PageRun PageRun::from_plan(std::string_view plan) {
  Cursor in(plan.substr(1));
  PageRun run{.pages = {in.varint(), in.varint()},
              .dictionary = {in.varint(), in.varint()},
              .codec = static_cast<Codec>(in.byte()),
              .form = {static_cast<std::uint32_t>(in.varint())},
              .rows = in.varint(),
              .most_values = in.varint(),
              .present = in.byte()};
  while (!in.is_done()) run.filled.push_back(in.byte());
  return run;
}

std::vector<std::uint32_t> DataPage::indices() const {
  Cursor in(encoded);
  const std::uint64_t bits = in.byte();
  return decode_runs<std::uint32_t>(in.rest(), bits, values);
}

/// Only the numbers in `header` are valid.
struct PageReader::Unparsed {
  Thrift header;
  Range range;
  Block stored;

  std::uint64_t type() const { return header.count(1); }
  std::uint64_t decoded_size() const { return header.count(2); }
};

PageReader::PageReader(const ByteSource& file, PageRun run)
    : file_(&file),
      run_(std::move(run)),
      window_(file, run_.pages),
      next_offset_(run_.pages.offset),
      values_left_(run_.most_values) {}

PageReader::Unparsed PageReader::read_page(Window& window, Range rest) {
  Unparsed page;
  // A header does not say how long it is, and its statistics may hold two whole clips.
  for (std::uint64_t guess = 1U << 14U; page.range.offset == 0; guess *= 16) {
    const Block start = window.view({rest.offset, std::min(guess, rest.size)});
    Cursor in(start.bytes);
    try {
      page.header = take_thrift_struct(in);
      page.range.offset = rest.offset + start.bytes.size() - in.rest().size();
    } catch (const DataError&) {
      if (guess >= std::min(rest.size, kMaxMetadataBytes)) throw;
    }
  }
  page.range.size = page.header.count(3);
  page.stored = window.view(page.range);
  if (const Thrift* sum = page.header.find(4)) {
    require(libdeflate_crc32(0, page.stored.bytes.data(), page.range.size) ==
                static_cast<std::uint32_t>(sum->number),
            "a page does not match its checksum");
  }
  return page;
}

std::optional<DataPage> PageReader::next() {
  while (next_offset_ < run_.pages.end() && values_left_ > 0) {
    const Unparsed page = read_page(window_, {next_offset_, run_.pages.end() - next_offset_});
    next_offset_ = page.range.end();
    if (page.type() == kDictionaryPage) take_dictionary(page);
    if (page.type() == kFirstDataPage) return first_version(page);
    if (page.type() == kSecondDataPage) return second_version(page);
  }
  return std::nullopt;
}

void PageReader::take_dictionary(const Unparsed& page) {
  OpenPage content({page.range, page.decoded_size(), run_.codec}, page.stored);
  const std::uint64_t count = page.header.at(7).count(1);
  require(!dictionary_ && count <= kMaxPageValues, "a column has an impossible dictionary");
  PageValues values(Encoding::kPlain, run_.form, content.decoded().bytes, count);
  dictionary_ = {std::move(content), std::move(values)};
}

DictionaryPage& PageReader::dictionary() {
  if (!dictionary_ && run_.dictionary.size > 0) {
    Window window(*file_, run_.dictionary);
    take_dictionary(read_page(window, run_.dictionary));
  }
  require(dictionary_.has_value(), "a column lacks its dictionary");
  return dictionary_.value();
}

DataPage PageReader::first_version(const Unparsed& page) {
  const Thrift& header = page.header.at(5);
  DataPage data{.content = {{page.range, page.decoded_size(), run_.codec}, page.stored},
                .encoding = encoding_numbered(header.count(2))};
  Cursor in(data.content.decoded().bytes);
  const auto take_runs = [&](bool has_levels, int encoding_field) {
    if (!has_levels) return std::string_view();
    if (encoding_numbered(header.count(encoding_field)) != Encoding::kRuns)
      throw_unsupported("levels in the encoding BIT_PACKED");
    return in.take(little_endian(in.take(4)));
  };
  const std::string_view repetitions = take_runs(!run_.filled.empty(), 4);
  const std::string_view definitions = take_runs(run_.present > 0, 3);
  data.encoded = in.rest();
  take_levels(data, repetitions, definitions, header.count(1));
  return data;
}

/// Its levels are never compressed.
DataPage PageReader::second_version(const Unparsed& page) {
  const Thrift& header = page.header.at(8);
  Cursor in(page.stored.bytes);
  const std::string_view repetitions = in.take(header.count(6));
  const std::string_view definitions = in.take(header.count(5));
  const std::uint64_t levels = repetitions.size() + definitions.size();
  require(levels <= page.decoded_size(), "a page states an impossible size");
  const StoredPage values{{page.range.offset + levels, in.rest().size()},
                          page.decoded_size() - levels,
                          header.number_or(7, 1) != 0 ? run_.codec : Codec::kNone};
  DataPage data{.content = {values, {page.stored.owner, in.rest()}},
                .encoding = encoding_numbered(header.count(4))};
  data.encoded = data.content.decoded().bytes;
  take_levels(data, repetitions, definitions, header.count(1));
  return data;
}

void PageReader::take_levels(DataPage& page, std::string_view repetitions, std::string_view definitions,
                             std::uint64_t count) {
  require(count <= values_left_, "a page has more values than its column");
  if (count > kMaxPageValues) throw_unsupported("a page of over 268 million values");
  values_left_ -= count;
  page.repetitions = levels_in(repetitions, run_.filled.size(), count);
  page.definitions = levels_in(definitions, run_.present, count);
  page.values = static_cast<std::uint64_t>(std::ranges::count(page.definitions, run_.present));
}

}  // namespace shardwave::columnar
