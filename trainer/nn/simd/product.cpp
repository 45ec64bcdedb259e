#include "shardwave/trainer/nn/simd/product.h"

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <new>

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/trainer/nn/simd/product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The right operand and the sums are kept as panels: all rows of as many columns as two vectors hold.
using Tag = hn::CappedTag<float, kProductTileColumns / 2>;

constexpr std::int64_t kMostDepth = 256;
constexpr std::int64_t kLineValues = 16;

HWY_INLINE std::int64_t panel_width() { return 2 * static_cast<std::int64_t>(hn::Lanes(Tag())); }

/// For columns that lie close together.
HWY_NOINLINE void pack_by_rows(const Product& product, Product::Offsets depth, float* HWY_RESTRICT panels) {
  const Tag d;
  const std::int64_t width = panel_width();
  const std::int64_t step = product.right_step;
  for (std::int64_t k = 0; k < std::ssize(depth); ++k) {
    const float* const next = product.right + depth[std::min(k + 8, std::ssize(depth) - 1)];
    for (std::int64_t first = 0; first < product.columns; first += width) {
      const float* const from = product.right + depth[k] + (first * step);
      float* const to = panels + (first * std::ssize(depth)) + (k * width);
      const std::int64_t count = std::min(width, product.columns - first);
      for (std::int64_t j = 0; j < count * step; j += kLineValues) hwy::Prefetch(next + (first * step) + j);
      if (step == 1 && count == width) {
        hn::Store(hn::LoadU(d, from), d, to);
        hn::Store(hn::LoadU(d, from + (width / 2)), d, to + (width / 2));
      } else {
        for (std::int64_t j = 0; j < count; ++j) to[j] = from[j * step];
      }
    }
  }
}

HWY_NOINLINE void pack_by_columns(const Product& product, Product::Offsets depth,
                                  float* HWY_RESTRICT panels) {
  const std::int64_t width = panel_width();
  for (std::int64_t j = 0; j < product.columns; ++j) {
    const float* const from = product.right + (j * product.right_step);
    const float* const next = product.right + (std::min(j + 2, product.columns - 1) * product.right_step);
    for (std::int64_t k = 0; k < std::ssize(depth); k += kLineValues) hwy::Prefetch(next + depth[k]);
    float* const to = panels + ((j - (j % width)) * std::ssize(depth)) + (j % width);
    for (std::int64_t k = 0; k < std::ssize(depth); ++k) to[k * width] = from[depth[k]];
  }
}

void pack(const Product& product, Product::Offsets depth, float* panels) {
  const std::int64_t width = panel_width();
  // Stale values in the spare columns would be harmless, but slow if they were subnormal.
  if (const std::int64_t ragged = product.columns % width; ragged > 0)
    std::fill_n(panels + ((product.columns - ragged) * std::ssize(depth)), width * std::ssize(depth), 0.0F);
  if (product.right_step <= 2 * kLineValues) {
    pack_by_rows(product, depth, panels);
  } else {
    pack_by_columns(product, depth, panels);
  }
}

template <class Vector>
HWY_INLINE void add_products(float value, Vector low, Vector high, Vector& low_sum, Vector& high_sum) {
  const Vector spread = hn::Set(Tag(), value);
  low_sum = hn::MulAdd(spread, low, low_sum);
  high_sum = hn::MulAdd(spread, high, high_sum);
}

template <class Vector>
HWY_INLINE void store_sums(Vector low, Vector high, bool is_first, float* sums) {
  const Tag d;
  float* const upper = sums + hn::Lanes(d);
  hn::Store(is_first ? low : hn::Add(low, hn::Load(d, sums)), d, sums);
  hn::Store(is_first ? high : hn::Add(high, hn::Load(d, upper)), d, upper);
}

/// Six rows by one panel: twelve sums, which with their three operands fill the registers of AVX2.
HWY_NOINLINE void run_tile(const std::array<const float*, kProductTileRows>& rows, Product::Offsets depth,
                           const float* panel, bool is_first, float* sums) {
  const Tag d;
  const std::int64_t width = panel_width();
  for (std::int64_t row = 0; row < kProductTileRows; ++row) hwy::Prefetch(sums + (row * width));
  const auto [row0, row1, row2, row3, row4, row5] = rows;
  // Vectors of some targets have no size, and so cannot be kept in an array.
  auto low0 = hn::Zero(d);
  auto low1 = low0;
  auto low2 = low0;
  auto low3 = low0;
  auto low4 = low0;
  auto low5 = low0;
  auto high0 = low0;
  auto high1 = low0;
  auto high2 = low0;
  auto high3 = low0;
  auto high4 = low0;
  auto high5 = low0;
  for (const std::int64_t offset : depth) {
    const auto low = hn::Load(d, panel);
    const auto high = hn::Load(d, panel + (width / 2));
    panel += width;
    add_products(row0[offset], low, high, low0, high0);
    add_products(row1[offset], low, high, low1, high1);
    add_products(row2[offset], low, high, low2, high2);
    add_products(row3[offset], low, high, low3, high3);
    add_products(row4[offset], low, high, low4, high4);
    add_products(row5[offset], low, high, low5, high5);
  }
  store_sums(low0, high0, is_first, sums);
  store_sums(low1, high1, is_first, sums + width);
  store_sums(low2, high2, is_first, sums + (2 * width));
  store_sums(low3, high3, is_first, sums + (3 * width));
  store_sums(low4, high4, is_first, sums + (4 * width));
  store_sums(low5, high5, is_first, sums + (5 * width));
}

/// The rows of the sums: whole tiles.
std::int64_t height_of(const Product& product) {
  return (std::ssize(product.left_rows) + kProductTileRows - 1) / kProductTileRows * kProductTileRows;
}

/// For columns that are neighbours in the output.
HWY_NOINLINE void write_by_rows(const Product& product, const float* sums, const float* bias) {
  const Tag d;
  const std::int64_t width = panel_width();
  const std::int64_t half = width / 2;
  const std::int64_t height = height_of(product);
  for (std::int64_t i = 0; i < std::ssize(product.out_rows); ++i) {
    for (std::int64_t first = 0; first < product.columns; first += width) {
      const float* const from = sums + (first * height) + (i * width);
      float* const to = product.out + product.out_rows[i] + first;
      if (first + width <= product.columns) {
        hn::StoreU(hn::Add(hn::Load(d, from), hn::LoadU(d, bias + first)), d, to);
        hn::StoreU(hn::Add(hn::Load(d, from + half), hn::LoadU(d, bias + first + half)), d, to + half);
      } else {
        for (std::int64_t j = 0; first + j < product.columns; ++j) to[j] = from[j] + bias[first + j];
      }
    }
  }
}

HWY_NOINLINE void write_by_columns(const Product& product, const float* sums, const float* bias) {
  constexpr std::int64_t kStripRows = 256;
  const std::int64_t width = panel_width();
  const std::int64_t rows = std::ssize(product.out_rows);
  for (std::int64_t top = 0; top < rows; top += kStripRows) {
    for (std::int64_t j = 0; j < product.columns; ++j) {
      const float* const from = sums + ((j - (j % width)) * height_of(product)) + (j % width);
      float* const to = product.out + (j * product.out_step);
      const float shift = bias[j];
      for (std::int64_t i = top; i < std::min(rows, top + kStripRows); ++i)
        to[product.out_rows[i]] = from[i * width] + shift;
    }
  }
}

void multiply_here(const Product& product) {
  thread_local const auto panels = hwy::AllocateAligned<float>(kMostDepth * kMostProductColumns);
  thread_local const auto sums = hwy::AllocateAligned<float>(kMostProductRows * kMostProductColumns);
  if (!panels || !sums) throw std::bad_alloc();
  const std::int64_t width = panel_width();
  const std::int64_t rows = std::ssize(product.left_rows);
  const std::int64_t height = height_of(product);
  const std::int64_t depth = std::ssize(product.left_depth);
  const std::int64_t slices = std::max<std::int64_t>(1, (depth + kMostDepth - 1) / kMostDepth);
  for (std::int64_t slice = 0; slice < slices; ++slice) {
    const std::int64_t start = depth * slice / slices;
    const std::int64_t count = (depth * (slice + 1) / slices) - start;
    pack(product, product.right_depth.subspan(start, count), panels.get());
    for (std::int64_t top = 0; top < rows; top += kProductTileRows) {
      std::array<const float*, kProductTileRows> tile{};
      for (std::int64_t i = 0; i < kProductTileRows; ++i)
        tile[i] = product.left + product.left_rows[std::min(top + i, rows - 1)];
      for (std::int64_t first = 0; first < product.columns; first += width) {
        run_tile(tile, product.left_depth.subspan(start, count), panels.get() + (first * count), slice == 0,
                 sums.get() + (first * height) + (top * width));
      }
    }
  }
  static constexpr std::array<float, kMostProductColumns> kZeros{};
  const float* const bias = product.bias != nullptr ? product.bias : kZeros.data();
  if (product.out_step == 1) {
    write_by_rows(product, sums.get(), bias);
  } else {
    write_by_columns(product, sums.get(), bias);
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(multiply_here);

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_here)(product); }

}  // namespace shardwave
#endif
