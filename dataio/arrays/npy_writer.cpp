#include "shardwave/dataio/arrays/npy_writer.h"

#include <fmt/core.h>

#include <cstring>
#include <string>

#include "shardwave/dataio/io/file_system.h"

namespace shardwave {
namespace {

Array widened_from_bfloat16(const Array& narrow) {
  Array wide(DType::kFloat32, narrow.shape());
  std::ranges::fill(wide.bytes(), std::byte{0});
  for (std::size_t i = 0; i < narrow.bytes().size(); i += 2) {
    std::memcpy(&wide.bytes()[(2 * i) + 2], &narrow.bytes()[i], 2);
  }
  return wide;
}

std::string header_of(const Array& array) {
  std::string shape;
  for (const std::int64_t length : array.shape()) shape += fmt::format("{},", length);
  // numpy's letter for a kind of number is the first of its name.
  std::string text = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 name_of(array.dtype()).front(), size_of(array.dtype()), shape);
  constexpr std::size_t kPreambleBytes = 10;
  text.append(-(kPreambleBytes + text.size() + 1) % 64, ' ');
  text += '\n';
  return std::string("\x93NUMPY\x01\0", 8) +
         std::string(text_of(record_bytes(static_cast<std::uint16_t>(text.size())))) + text;
}

}  // namespace

void write_npy(const std::filesystem::path& path, const Array& array) {
  const Array stored = array.dtype() == DType::kBFloat16 ? widened_from_bfloat16(array) : array;
  AtomicFile file(real_file_system(), path);
  file.append(bytes_of(header_of(stored)));
  file.append(stored.bytes());
  file.commit();
}

}  // namespace shardwave
