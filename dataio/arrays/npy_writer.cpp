#include "shardwave/dataio/arrays/npy_writer.h"

#include <fmt/core.h>

#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {

std::string npy_header(DType dtype, const Shape& lengths) {
  std::string shape;
  for (const std::int64_t length : lengths) shape += fmt::format("{},", length);
  std::string text =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", npy_type_code(dtype), shape);
  constexpr std::size_t kPreambleBytes = 10;
  text.append(-(kPreambleBytes + text.size() + 1) % 64, ' ');
  text += '\n';
  return std::string("\x93NUMPY\x01\0", 8) +
         std::string(text_of(record_bytes(static_cast<std::uint16_t>(text.size())))) + text;
}

Array as_numpy_type(const Array& array) {
  return array.dtype() == DType::kBFloat16 ? to_float32(array) : array;
}

void write_npy(const std::filesystem::path& path, const Array& array) {
  const Array stored = as_numpy_type(array);
  AtomicFile file(real_file_system(), path);
  file.append(bytes_of(npy_header(stored.dtype(), stored.shape())));
  file.append(stored.bytes());
  file.commit();
}

}  // namespace shardwave
