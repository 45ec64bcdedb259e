#include "shardwave/dataio/columnar/parquet/page_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "shardwave/dataio/columnar/parquet/packed_numbers.h"

namespace shardwave::columnar {
namespace {

[[noreturn]] void refuse_encoding(Encoding encoding) {
  throw_unsupported(fmt::format("a page in the encoding {}", static_cast<int>(encoding)));
}

std::vector<std::uint64_t> take_all_deltas(Cursor& in, std::uint64_t count) {
  std::vector<std::uint64_t> numbers = take_deltas(in, count);
  require(numbers.size() == count, "a page has too few values");
  return numbers;
}

}  // namespace

PageValues::PageValues(Encoding encoding, ValueForm form, std::string_view encoded, std::uint64_t count)
    : form_(form), count_(count) {
  if (count == 0) return;
  if (form.is_bool) {
    take_bools(encoding, encoded);
  } else if (form.bytes == 0 || encoding == Encoding::kDeltaPrefixes) {
    take_varying(encoding, encoded);
  } else {
    take_fixed(encoding, encoded);
  }
}

void PageValues::take_bools(Encoding encoding, std::string_view encoded) {
  auto [block, room] = new_block(count_);
  Cursor in(encoded);
  if (encoding == Encoding::kRuns) {
    const std::vector<std::uint8_t> bits =
        decode_runs<std::uint8_t>(in.take(little_endian(in.take(4))), 1, count_);
    std::memcpy(room.data(), bits.data(), count_);
  } else if (encoding == Encoding::kPlain) {
    const std::string_view bits = in.take((count_ + 7) / 8);
    for (std::uint64_t i = 0; i < count_; ++i) room[i] = static_cast<char>((bits[i / 8] >> (i % 8)) & 1);
  } else {
    refuse_encoding(encoding);
  }
  fixed_ = block;
}

void PageValues::take_fixed(Encoding encoding, std::string_view encoded) {
  const std::uint64_t width = form_.bytes;
  Cursor in(encoded);
  if (encoding == Encoding::kPlain) {
    fixed_.bytes = in.take(count_ * width);
  } else if (encoding == Encoding::kSplitBytes) {
    const std::string_view streams = in.take(count_ * width);
    auto [block, room] = new_block(streams.size());
    for (std::uint64_t byte = 0; byte < width; ++byte) {
      for (std::uint64_t i = 0; i < count_; ++i) room[(i * width) + byte] = streams[(byte * count_) + i];
    }
    fixed_ = block;
  } else if (encoding == Encoding::kDeltas && width <= 8) {
    const std::vector<std::uint64_t> numbers = take_all_deltas(in, count_);
    auto [block, room] = new_block(count_ * width);
    for (std::uint64_t i = 0; i < count_; ++i) std::memcpy(&room[i * width], &numbers[i], width);
    fixed_ = block;
  } else {
    refuse_encoding(encoding);
  }
}

void PageValues::take_varying(Encoding encoding, std::string_view encoded) {
  Cursor in(encoded);
  if (encoding == Encoding::kPlain) {
    for (std::uint64_t i = 0; i < count_; ++i) items_.push_back(in.take(little_endian(in.take(4))));
    return;
  }
  if (encoding != Encoding::kDeltaLengths && encoding != Encoding::kDeltaPrefixes) refuse_encoding(encoding);
  if (encoding == Encoding::kDeltaPrefixes) prefixes_ = take_all_deltas(in, count_);
  for (const std::uint64_t length : take_all_deltas(in, count_))
    items_.push_back(in.take(static_cast<std::uint32_t>(length)));
}

std::string_view PageValues::at(std::uint64_t position) {
  require(position < count_, "a value is missing from its page");
  if (items_.empty()) return fixed_.bytes.substr(position * form_.bytes, form_.bytes);
  if (prefixes_.empty()) return items_[position];
  const auto shared = static_cast<std::uint32_t>(prefixes_[position]);
  require(shared <= latest_.size(), "a value has more of the one before than there is");
  latest_.resize(shared);
  latest_ += items_[position];
  require(form_.bytes == 0 || latest_.size() == form_.bytes, "a value has the wrong size");
  return latest_;
}

}  // namespace shardwave::columnar
