#include "shardwave/dataio/columnar/arrow/arrow_array.h"

#include <algorithm>

namespace shardwave::columnar {
namespace {

/// So that no product of a length and a width overflows.
constexpr std::uint64_t kMostArrayValues = std::uint64_t{1} << 31U;

/// A batch lists its arrays, and their buffers, in preorder.
class BatchWalk {
 public:
  BatchWalk(const FlatTable& batch, Range body)
      : nodes_(batch.items(1, 16)),
        buffers_(batch.items(2, 16)),
        view_counts_(batch.items(4, 8)),
        body_(body) {
    if (const std::optional<FlatTable> compression = batch.find_table(3))
      codec_ = compression->number(0, 1) == 0 ? Codec::kLz4Frame : Codec::kZstd;
  }

  ArrowArray take_array(const ArrowField& field) {
    ArrowArray array{field.layout, field.width, little_endian(nodes_.take(8)), codec_};
    if (array.length > kMostArrayValues) throw_unsupported("a batch of over 2 billion values");
    const bool has_nulls = little_endian(nodes_.take(8)) != 0;
    for (std::uint64_t left = buffers_of(field.layout); left > 0; --left) {
      const std::uint64_t offset = little_endian(buffers_.take(8));
      const Range range = range_within(offset, little_endian(buffers_.take(8)), body_.size);
      array.buffers.push_back({body_.offset + range.offset, range.size});
    }
    if (array.buffers.empty()) array.buffers.emplace_back();
    if (!has_nulls) array.buffers.front() = {};
    for (const ArrowField& child : field.children) array.children.push_back(take_array(child));
    return array;
  }

 private:
  std::uint64_t buffers_of(ArrayLayout layout) {
    switch (layout) {
      case ArrayLayout::kNulls:
        return 0;
      case ArrayLayout::kFixedList:
      case ArrayLayout::kStruct:
        return 1;
      case ArrayLayout::kBytes:
        return 3;
      case ArrayLayout::kViews:
        return 2 + std::min(little_endian(view_counts_.take(8)), kMostArrayValues);
      default:
        return 2;
    }
  }

  Cursor nodes_;
  Cursor buffers_;
  Cursor view_counts_;
  Range body_;
  Codec codec_ = Codec::kNone;
};

Range bytes_with_bits(Range bits) { return {bits.offset / 8, ((bits.end() + 7) / 8) - (bits.offset / 8)}; }

bool bit_in(const Block& bits, Range loaded, std::uint64_t position) {
  return ((part_in(bits.bytes, (position / 8) - (loaded.offset / 8), 1).front() >> (position % 8)) & 1) != 0;
}

}  // namespace

void ArrowArray::put_into(std::string& plan) const {
  put_varints(plan, layout, width, length, codec, buffers.size());
  for (const Range& buffer : buffers) put_varints(plan, buffer.offset, buffer.size);
  put_varint(plan, children.size());
  for (const ArrowArray& child : children) child.put_into(plan);
}

ArrowArray ArrowArray::take_from(Cursor& plan) {
  ArrowArray array{static_cast<ArrayLayout>(plan.byte()), plan.varint(), plan.varint(),
                   static_cast<Codec>(plan.byte())};
  for (std::uint64_t left = plan.varint(); left > 0; --left)
    array.buffers.push_back({plan.varint(), plan.varint()});
  for (std::uint64_t left = plan.varint(); left > 0; --left) array.children.push_back(take_from(plan));
  return array;
}

ArrowArray read_batch(const FlatTable& batch, const ArrowField& row, Range body) {
  ArrowArray all{.length = static_cast<std::uint64_t>(batch.number(0, 8)), .buffers = {Range{}}};
  if (all.length > kMostArrayValues) throw_unsupported("a batch of over 2 billion values");
  BatchWalk walk(batch, body);
  for (const ArrowField& column : row.children) {
    all.children.push_back(walk.take_array(column));
    require(all.children.back().length == all.length, "the columns of a batch differ in length");
  }
  return all;
}

ArrayReader::ArrayReader(const ByteSource& file, const ArrowArray& array) : file_(&file), array_(&array) {
  for (const Range& buffer : array.buffers) buffers_.push_back({buffer});
  for (const ArrowArray& child : array.children) children_.emplace_back(file, child);
}

ArrayReader::Buffer& ArrayReader::ready(std::size_t number) {
  require(number < buffers_.size(), "a value lies in no buffer");
  Buffer& buffer = buffers_[number];
  if (buffer.is_ready || array_->codec == Codec::kNone || buffer.stored.size == 0) return buffer;
  // It starts with its size, or with -1 if it was left as it is.
  const Block stored = read_block(*file_, buffer.stored);
  const std::int64_t size = signed_little_endian(part_in(stored.bytes, 0, 8));
  const Range rest{buffer.stored.offset + 8, buffer.stored.size - 8};
  buffer.page.emplace(
      StoredPage{rest, static_cast<std::uint64_t>(size), size == -1 ? Codec::kNone : array_->codec},
      stored.part(8, rest.size));
  buffer.is_ready = true;
  return buffer;
}

Block ArrayReader::read(std::size_t buffer, Range range) {
  const Buffer& from = ready(buffer);
  if (from.page) return from.page->decoded().part(range.offset, range.size);
  range_within(range.offset, range.size, from.stored.size);
  return read_block(*file_, {from.stored.offset + range.offset, range.size});
}

std::string ArrayReader::place_in(std::size_t buffer, Range range) {
  Buffer& from = ready(buffer);
  if (from.page) return from.page->place_of(part_in(from.page->decoded().bytes, range.offset, range.size));
  range_within(range.offset, range.size, from.stored.size);
  return place_in_file({from.stored.offset + range.offset, range.size});
}

void ArrayReader::load_nulls(Range values) {
  loaded_ = range_within(values.offset, values.size, array_->length);
  if (values.size > 0 && buffers_.front().stored.size > 0) nulls_ = read(0, bytes_with_bits(values));
}

Range ArrayReader::load(Range values) {
  load_nulls(values);
  const ArrayLayout layout = array_->layout;
  const std::uint64_t width = array_->width;
  if (layout == ArrayLayout::kFixedList) return {values.offset * width, values.size * width};
  if (values.size == 0 || layout == ArrayLayout::kStruct || layout == ArrayLayout::kNulls) return values;
  const bool has_offsets = layout == ArrayLayout::kBytes || layout == ArrayLayout::kList;
  slots_ = read(1, layout == ArrayLayout::kBits
                       ? bytes_with_bits(values)
                       : Range{values.offset * width, (values.size + (has_offsets ? 1 : 0)) * width});
  if (!has_offsets) return values;
  require(offset_at(values.offset) <= offset_at(values.end()), "its values are out of order");
  const Range within{offset_at(values.offset), offset_at(values.end()) - offset_at(values.offset)};
  if (layout == ArrayLayout::kBytes && array_->codec == Codec::kNone) {
    const Range stored = buffers_.at(2).stored;
    range_within(within.offset, within.size, stored.size);
    bytes_.emplace(*file_, Range{stored.offset + within.offset, within.size});
  }
  return within;
}

bool ArrayReader::is_null(std::uint64_t position) const {
  require(position >= loaded_.offset && position < loaded_.end(), "its values are out of order");
  return array_->layout == ArrayLayout::kNulls ||
         (!nulls_.bytes.empty() && !bit_in(nulls_, loaded_, position));
}

std::uint64_t ArrayReader::offset_at(std::uint64_t position) const {
  return little_endian(part_in(slots_.bytes, (position - loaded_.offset) * array_->width, array_->width));
}

Range ArrayReader::items(std::uint64_t position) const {
  if (array_->layout == ArrayLayout::kFixedList) return {position * array_->width, array_->width};
  const std::uint64_t start = offset_at(position);
  const std::uint64_t end = offset_at(position + 1);
  require(offset_at(loaded_.offset) <= start && start <= end && end <= offset_at(loaded_.end()),
          "its values are out of order");
  return {start, end - start};
}

std::string_view ArrayReader::value(std::uint64_t position) {
  using namespace std::string_view_literals;
  if (array_->layout == ArrayLayout::kBits) return bit_in(slots_, loaded_, position) ? "\1"sv : "\0"sv;
  if (array_->layout == ArrayLayout::kViews) return viewed(position);
  if (array_->layout != ArrayLayout::kBytes)
    return part_in(slots_.bytes, (position - loaded_.offset) * array_->width, array_->width);
  latest_buffer_ = 2;
  latest_range_ = items(position);
  if (latest_range_.size > kMaxPageBytes) throw_unsupported("a value of over 2 GiB");
  latest_ = bytes_ ? bytes_->view({buffers_[2].stored.offset + latest_range_.offset, latest_range_.size})
                   : read(2, latest_range_);
  return latest_.bytes;
}

std::string_view ArrayReader::viewed(std::uint64_t position) {
  constexpr std::uint64_t kMostInlineBytes = 12;
  const Block view = slots_.part((position - loaded_.offset) * 16, 16);
  const std::uint64_t size = little_endian(view.bytes.substr(0, 4));
  latest_buffer_ = size <= kMostInlineBytes ? 0 : 2 + little_endian(view.bytes.substr(8, 4));
  latest_range_ = {little_endian(view.bytes.substr(12)), size};
  latest_ = latest_buffer_ == 0 ? view.part(4, size) : read(latest_buffer_, latest_range_);
  return latest_.bytes;
}

std::string ArrayReader::place_of_value() {
  return latest_buffer_ == 0 ? place_after(latest_.bytes, place_in_file({}))
                             : place_in(latest_buffer_, latest_range_);
}

std::string ArrayReader::place_of(Range values) {
  return place_in(1, {values.offset * array_->width, values.size * array_->width});
}

}  // namespace shardwave::columnar
