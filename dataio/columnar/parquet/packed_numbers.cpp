#include "shardwave/dataio/columnar/parquet/packed_numbers.h"

#include <algorithm>
#include <cstring>

namespace shardwave::columnar {
namespace {

/// The number at `position` among those of so many bits, which `packed` holds.
inline std::uint64_t unpack_number(std::string_view packed, std::uint64_t bits, std::uint64_t position) {
  const std::uint64_t byte = position * bits / 8;
  const std::uint64_t shift = position * bits % 8;
  std::uint64_t word = 0;
  if (byte + 8 <= packed.size()) {
    std::memcpy(&word, &packed[byte], 8);
  } else {
    word = little_endian(packed.substr(byte));
  }
  word >>= shift;
  if (shift + bits > 64) word |= std::uint64_t{static_cast<unsigned char>(packed[byte + 8])} << (64 - shift);
  return bits == 64 ? word : word & ((std::uint64_t{1} << bits) - 1);
}

struct NumberRun {
  std::uint64_t count = 0;
  bool is_packed = false;
  std::string_view bytes;
};

/// Of `wanted` numbers at most. Some writers leave out the padding of the last run.
NumberRun take_run(Cursor& in, std::uint64_t bits, std::uint64_t wanted) {
  const std::uint64_t head = in.varint();
  const std::uint64_t length = head >> 1U;
  require(bits <= 32 && length <= kMaxPageBytes, "a page has an impossible run");
  if ((head & 1U) == 0) return {std::min(length, wanted), false, in.take((bits + 7) / 8)};
  const std::uint64_t count = std::min(length * 8, wanted);
  return {count, true, in.take(((count * bits) + 7) / 8)};
}

}  // namespace

template <class Number>
std::vector<Number> decode_runs(std::string_view runs, std::uint64_t bits, std::uint64_t count) {
  std::vector<Number> numbers(count);
  Cursor in(runs);
  for (std::uint64_t done = 0; done < count;) {
    const NumberRun run = take_run(in, bits, count - done);
    Number* out = numbers.data() + done;
    if (run.is_packed) {
      for (std::uint64_t i = 0; i < run.count; ++i)
        out[i] = static_cast<Number>(unpack_number(run.bytes, bits, i));
    } else {
      std::fill_n(out, run.count, static_cast<Number>(little_endian(run.bytes)));
    }
    done += run.count;
  }
  return numbers;
}
template std::vector<std::uint8_t> decode_runs(std::string_view, std::uint64_t, std::uint64_t);
template std::vector<std::uint32_t> decode_runs(std::string_view, std::uint64_t, std::uint64_t);

std::vector<RunStart> find_runs(std::string_view runs, std::uint64_t bits, std::uint64_t count) {
  std::vector<RunStart> starts(1);
  Cursor in(runs);
  for (std::uint64_t done = 0; done < count;) {
    done += take_run(in, bits, count - done).count;
    starts.push_back({runs.size() - in.rest().size(), done});
  }
  return starts;
}

std::vector<std::uint64_t> take_deltas(Cursor& in, std::uint64_t most) {
  const std::uint64_t block = in.varint();
  const std::uint64_t parts = in.varint();
  const std::uint64_t count = in.varint();
  auto value = static_cast<std::uint64_t>(in.zigzag());
  require(count <= most && block <= kMaxPageValues && parts > 0 && block >= parts && block / parts % 8 == 0,
          "a page has impossible deltas");
  const std::uint64_t in_part = block / parts;
  std::vector<std::uint64_t> numbers;
  if (count > 0) numbers.push_back(value);
  while (numbers.size() < count) {
    const auto least = static_cast<std::uint64_t>(in.zigzag());
    for (const char width : in.take(parts)) {
      if (numbers.size() == count) break;
      const std::uint64_t bits = static_cast<unsigned char>(width);
      require(bits <= 64, "a page has impossible deltas");
      const std::string_view packed = in.take(in_part * bits / 8);
      for (std::uint64_t i = 0; i < in_part && numbers.size() < count; ++i) {
        value += least + unpack_number(packed, bits, i);
        numbers.push_back(value);
      }
    }
  }
  return numbers;
}

}  // namespace shardwave::columnar
