#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <new>

#include "shardwave/inspect/pictures/drawing.h"
#include "shardwave/sharder/output_guard.h"

namespace shardwave {
namespace {

constexpr png_byte kBrightest = 254;
constexpr png_byte kNotFinite = 255;

/// From black over purple and orange to pale yellow, rising in brightness all the way.
std::array<png_color, 256> palette() {
  constexpr std::array<std::array<double, 3>, 6> kStops{
      {{2, 2, 10}, {58, 18, 108}, {138, 42, 128}, {220, 74, 104}, {253, 158, 108}, {252, 250, 190}}};
  std::array<png_color, 256> colours{};
  for (unsigned level = 0; level <= kBrightest; ++level) {
    const double position = level * 5.0 / kBrightest;
    const std::size_t stop = std::min<std::size_t>(4, static_cast<std::size_t>(position));
    const auto mixed = [&](std::size_t c) {
      return static_cast<png_byte>(
          std::lround(std::lerp(kStops[stop][c], kStops[stop + 1][c], position - static_cast<double>(stop))));
    };
    colours[level] = {mixed(0), mixed(1), mixed(2)};
  }
  colours[kNotFinite] = {0, 255, 64};  // Green, which the scale lacks.
  return colours;
}

void append_to_string(png_structp png, png_bytep bytes, std::size_t size) noexcept {
  static_cast<std::string*>(png_get_io_ptr(png))->append(bytes, bytes + size);
}

/// libpng reports a failure by a jump, so nothing here may have a destructor.
bool write_png(png_structp png, png_infop info, const std::vector<png_byte>& levels, const PictureSize& size,
               std::string& file) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp)
  png_set_write_fn(png, &file, append_to_string, [](png_structp) {});
  png_set_compression_buffer_size(png, file.capacity());
  png_set_IHDR(png, info, size.width, size.height, 8, PNG_COLOR_TYPE_PALETTE, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_set_PLTE(png, info, palette().data(), kNotFinite + 1);
  // libpng would put text after the palette, which is further than OutputGuard looks.
  png_write_info_before_PLTE(png, info);
  png_write_chunk(png, reinterpret_cast<png_const_bytep>("tEXt"),
                  reinterpret_cast<png_const_bytep>(kPngSoftwareText.data()), kPngSoftwareText.size());
  png_write_info(png, info);
  for (std::size_t y = size.height; y-- > 0;) png_write_row(png, &levels[y * size.width]);
  png_write_end(png, nullptr);
  return true;
}

}  // namespace

std::string painted(const std::vector<double>& values, const PictureSize& size, double dark, double bright) {
  std::vector<png_byte> levels(values.size());
  std::ranges::transform(values, levels.begin(), [&](double value) {
    const double share = bright > dark ? std::clamp((value - dark) / (bright - dark), 0.0, 1.0) : 0;
    return std::isfinite(value) ? static_cast<png_byte>(std::lround(share * kBrightest)) : kNotFinite;
  });
  std::string file;
  file.reserve((3 * levels.size()) + 4096);  // The callback cannot throw, so it must not allocate.
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const bool is_written = info != nullptr && write_png(png, info, levels, size, file);
  png_destroy_write_struct(&png, &info);
  if (!is_written) throw std::bad_alloc();
  return file;
}

}  // namespace shardwave
