#include "shardwave/dataio/arrays/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <string>
#include <utility>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string_view what_type_holds(std::string_view code) {
  if (code.starts_with('O')) return "pickled Python objects";
  if (code.starts_with('U') || code.starts_with('S')) return "strings";
  if (code.starts_with('M') || code.starts_with('m')) return "dates or time spans";
  if (code.starts_with('V')) return "raw records";
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") return "long doubles";
  return "values of an unknown type";
}

/// Reads the header's text, which is a Python dict with three fixed keys.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  NpyHeader parse() {
    NpyHeader header;
    std::set<std::string_view> keys;
    expect("{");
    until("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      keys.insert(key);
      if (key == "descr") {
        parse_type(header);
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        fail();
      }
    });
    if (keys.size() != 3) fail();
    return header;
  }

 private:
  [[noreturn]] void fail() const {
    throw DataError({.file = file_}, "has a damaged .npy header", "save the array again");
  }

  [[noreturn]] void refuse(std::string_view content) const {
    throw DataError({.file = file_}, fmt::format("holds {}, which are not supported", content),
                    "save a plain array of numbers, such as float32");
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  template <class ParseItem>
  void until(std::string_view closer, const ParseItem& parse_item) {
    while (!accept(closer)) {
      parse_item();
      if (accept(closer)) return;
      expect(",");
    }
  }

  std::string_view quoted() {
    accept("u");  // Python 2 marks its Unicode strings.
    const bool single = accept("'");
    if (!single) expect("\"");
    const std::size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) fail();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  void parse_type(NpyHeader& header) {
    if (accept("[") || accept("(")) refuse("structured records");
    const std::string_view descr = quoted();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (int i = 0; i <= static_cast<int>(DType::kComplex128); ++i) {
      const auto dtype = static_cast<DType>(i);
      if (dtype == DType::kBFloat16 || code != npy_type_code(dtype)) continue;
      header.dtype = dtype;
      header.big_endian = descr.starts_with('>') && size_of(dtype) > 1;
      return;
    }
    refuse(fmt::format("{} (type '{}')", what_type_holds(code), excerpt(descr)));
  }

  Shape shape() {
    Shape lengths;
    expect("(");
    until(")", [&] {
      skip_blanks();
      std::int64_t length = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (error != std::errc() || length < 0 || lengths.size() == kMaxArrayAxes) fail();
      lengths.push_back(length);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2 marks its long integers.
    });
    return lengths;
  }

  std::string_view rest_;
  const std::string& file_;
};

void check_size(const NpyHeader& header, const ByteSource& source) {
  const std::uint64_t present = source.size() - header.data_offset;
  std::int64_t needed = 1;
  bool overflows = __builtin_mul_overflow(needed, size_of(header.dtype), &needed);
  for (const std::int64_t length : header.shape) overflows |= __builtin_mul_overflow(needed, length, &needed);
  if (!overflows && std::cmp_less_equal(needed, present)) return;
  throw DataError({.file = source.name()},
                  fmt::format("has {} bytes of values, but {} ({}) takes {}", present, name_of(header.dtype),
                              fmt::join(header.shape, ", "), overflows ? "far more" : std::to_string(needed)),
                  "it is cut short or damaged, so copy it again");
}

}  // namespace

std::string npy_type_code(DType dtype) { return name_of(dtype).front() + std::to_string(size_of(dtype)); }

bool is_npy(std::string_view head) { return head.starts_with(kMagic); }

NpyHeader read_npy_header(const ByteSource& source) {
  const Place place{.file = source.name()};
  // One read serves all but outlandish headers.
  std::string head = source.read_text(0, 256);
  if (!is_npy(head)) throw DataError(place, "is not a .npy file", "save it with numpy.save");
  Unpacker preamble(std::string_view(head).substr(kMagic.size()), source.name(), "its .npy header");
  const auto [major, minor] = preamble.take<std::array<std::uint8_t, 2>>();
  if (major < 1 || major > 3 || minor != 0) {
    throw DataError(place, fmt::format("has the unknown .npy version {}.{}", major, minor),
                    "save it in a version from 1.0 to 3.0");
  }
  const std::uint64_t text_bytes =
      major == 1 ? preamble.take<std::uint16_t>() : preamble.take<std::uint32_t>();
  if (text_bytes > kMaxFileHeaderBytes) {
    throw DataError(place, fmt::format("has a header beyond the limit of {} MiB", kMaxFileHeaderBytes >> 20U),
                    "save the array again");
  }
  const std::size_t text_offset = head.size() - preamble.rest().size();
  if (text_offset + text_bytes > head.size()) head = source.read_text(0, text_offset + text_bytes);
  Unpacker text(std::string_view(head).substr(text_offset), source.name(), "its .npy header");
  NpyHeader header = HeaderParser(text.take(text_bytes), source.name()).parse();
  header.data_offset = text_offset + text_bytes;
  check_size(header, source);
  return header;
}

}  // namespace shardwave
