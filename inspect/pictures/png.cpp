#include "shardwave/inspect/pictures/png.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <new>

#include "shardwave/sharder/output_guard.h"

namespace shardwave {
namespace {

std::string big_endian(std::size_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U), static_cast<char>(number >> 8U),
          static_cast<char>(number)};
}

std::string chunk(const char* type, const std::string& content) {
  const std::string body = type + content;
  return big_endian(content.size()) + body +
         big_endian(::crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// From black over purple and orange to pale yellow, rising in brightness all the way.
std::string palette() {
  constexpr std::array<std::array<double, 3>, 6> kStops{
      {{2, 2, 10}, {58, 18, 108}, {138, 42, 128}, {220, 74, 104}, {253, 158, 108}, {252, 250, 190}}};
  std::string colours;
  for (unsigned level = 0; level <= Picture::kBrightest; ++level) {
    const double position = level * 5.0 / Picture::kBrightest;
    const std::size_t stop = std::min<std::size_t>(4, static_cast<std::size_t>(position));
    for (std::size_t c = 0; c < 3; ++c) {
      colours += static_cast<char>(
          std::lround(std::lerp(kStops[stop][c], kStops[stop + 1][c], position - static_cast<double>(stop))));
    }
  }
  return colours + std::string{'\0', '\xFF', '\x40'};
}

std::string deflated(const std::string& bytes) {
  uLongf size = ::compressBound(bytes.size());
  std::string packed(size, '\0');
  if (::compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size()) != Z_OK)
    throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

}  // namespace

std::string encode_png(const Picture& picture) {
  std::string lines;
  for (std::size_t y = 0; y < picture.height; ++y) {
    lines += '\0';  // No filter.
    lines.append(reinterpret_cast<const char*>(&picture.levels[y * picture.width]), picture.width);
  }
  const std::string eight_bit_palette{8, 3, 0, 0, 0};
  return "\x89PNG\r\n\x1a\n" +
         chunk("IHDR", big_endian(picture.width) + big_endian(picture.height) + eight_bit_palette) +
         chunk("tEXt", std::string(kPngSoftwareText)) + chunk("PLTE", palette()) +
         chunk("IDAT", deflated(lines)) + chunk("IEND", "");
}

}  // namespace shardwave
