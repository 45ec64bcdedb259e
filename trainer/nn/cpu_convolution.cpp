#include "shardwave/trainer/nn/cpu_convolution.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <vector>

#include "shardwave/trainer/nn/simd/product.h"
#include "shardwave/trainer/nn/tasks.h"

namespace shardwave {
namespace {

using Offsets = std::vector<std::int64_t>;

constexpr std::int64_t kLineValues = 16;

struct Run {
  std::int64_t count = 1;
  std::int64_t step = 0;
  std::int64_t start = 0;
};

/// The offsets that three nested loops visit.
Offsets grid(const Run& outer, const Run& middle, const Run& inner) {
  Offsets offsets(outer.count * middle.count * inner.count);
  std::int64_t* next = offsets.data();
  for (std::int64_t i = 0; i < outer.count; ++i) {
    for (std::int64_t j = 0; j < middle.count; ++j) {
      const std::int64_t start =
          outer.start + (i * outer.step) + middle.start + (j * middle.step) + inner.start;
      for (std::int64_t k = 0; k < inner.count; ++k) *next++ = start + (k * inner.step);
    }
  }
  return offsets;
}

/// `run`, which counts places along an axis of `image`, in values.
Run along(const at::Tensor& image, int axis, const Run& run) {
  return {.count = run.count, .step = run.step * image.stride(axis), .start = run.start * image.stride(axis)};
}

Offsets places_in(const at::Tensor& image, const Run& down, const Run& across) {
  return grid(along(image, 0, {image.size(0), 1}), along(image, 2, down), along(image, 3, across));
}

/// From one place to what a kernel sees there, in the order of its weights.
Offsets taps_in(const at::Tensor& image, const Run& down, const Run& across) {
  return grid({image.size(1), 1}, along(image, 2, down), along(image, 3, across));
}

at::Tensor new_image(const at::Tensor& like, std::int64_t channels, std::int64_t height, std::int64_t width) {
  return at::empty({like.size(0), channels, height, width}, like.options(), at::MemoryFormat::ChannelsLast);
}

struct Margin {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// `image` with its channels last, within zeros that the offsets of a product may reach into.
at::Tensor framed(const at::Tensor& image, const Margin& down, const Margin& across) {
  const std::int64_t channels = image.size(1);
  // Places that lie a large power of two apart would all compete for a few sets of the cache.
  const std::int64_t skew = channels % (4 * kLineValues) == 0 ? kLineValues : 0;
  if (skew + down.before + down.after + across.before + across.after == 0)
    return image.contiguous(at::MemoryFormat::ChannelsLast);
  at::Tensor frame = new_image(image, channels + skew, down.before + image.size(2) + down.after,
                               across.before + image.size(3) + across.after);
  for (const auto& [axis, margin] : {std::pair(2, down), std::pair(3, across)}) {
    if (margin.before > 0) frame.narrow(axis, 0, margin.before).zero_();
    if (margin.after > 0) frame.narrow(axis, -margin.after, margin.after).zero_();
    frame = frame.narrow(axis, margin.before, image.size(axis));
  }
  return frame.narrow(1, 0, channels).copy_(image);
}

/// The inputs as a matrix with a row for each place of the outputs, and a column for each weight of a kernel.
struct Unfolded {
  at::Tensor image;
  Offsets places;
  Offsets taps;

  Unfolded(const at::Tensor& inputs, const ConvolutionAxes& axes)
      : image(framed(inputs, margin_of(axes[0]), margin_of(axes[1]))),
        places(places_in(image, {axes[0].outputs, axes[0].stride}, {axes[1].outputs, axes[1].stride})),
        taps(taps_in(image, taps_of(axes[0]), taps_of(axes[1]))) {}

  static Margin margin_of(const ConvolutionAxis& axis) {
    const std::int64_t last = ((axis.outputs - 1) * axis.stride) + axis.reach() - axis.padding;
    return {.before = axis.padding, .after = std::max<std::int64_t>(0, last + 1 - axis.inputs)};
  }
  static Run taps_of(const ConvolutionAxis& axis) { return {axis.kernel, axis.dilation, -axis.padding}; }
};

/// The inputs whose places leave one remainder of the stride. The same taps reach all of them, and no others.
struct Phase {
  Run places;
  Run weights{.count = 0};
  /// Where each of those taps finds its output, from the input's place divided by the stride.
  Run sources{.count = 0};

  Phase(const ConvolutionAxis& axis, std::int64_t remainder)
      : places{at::divup(axis.inputs - remainder, axis.stride), axis.stride, remainder} {
    const std::int64_t common = std::gcd(axis.stride, axis.dilation);
    for (std::int64_t tap = 0; tap < axis.kernel; ++tap) {
      const std::int64_t distance = remainder + axis.padding - (tap * axis.dilation);
      if (distance % axis.stride != 0) continue;
      const std::int64_t count = at::divup(axis.kernel - tap, axis.stride / common);
      weights = {count, axis.stride / common, tap};
      sources = {count, -axis.dilation / common, distance / axis.stride};
      return;
    }
  }

  static Margin margin_of(const ConvolutionAxis& axis) {
    const std::int64_t last = (axis.inputs - 1 + axis.padding) / axis.stride;
    return {.before = std::max<std::int64_t>(0, axis.reach() - axis.padding) / axis.stride,
            .after = std::max<std::int64_t>(0, last + 1 - axis.outputs)};
  }
};

/// Start and size of one of `parts` nearly equal parts of `total`, which are cut at multiples of `unit`.
std::pair<std::int64_t, std::int64_t> part_of(std::int64_t total, std::int64_t unit, std::int64_t part,
                                              std::int64_t parts) {
  const auto edge = [&](std::int64_t i) {
    return std::min(total, at::divup(total, unit) * i / parts * unit);
  };
  return {edge(part), edge(part + 1) - edge(part)};
}

/// Shares products of about one shape among the threads. The first has the most rows.
void multiply_all(const std::vector<Product>& products) {
  // What is worth waking a thread for, in multiplications.
  constexpr std::int64_t kLeastWork = 200'000;
  const Product& first = products.front();
  const std::int64_t rows = std::ssize(first.left_rows);
  const std::int64_t count = std::ssize(products);
  const std::int64_t work =
      count * rows * std::ssize(first.left_depth) * std::max(first.columns, kLineValues);
  const std::int64_t threads = std::clamp<std::int64_t>(work / kLeastWork, 1, at::get_num_threads());
  std::int64_t down = at::divup(rows, kMostProductRows);
  std::int64_t across = at::divup(first.columns, kMostProductColumns);
  // Parts above each other pack the same columns, so short ones are cut the other way.
  while (count * down * across < 8 * threads && (count * down * across) % threads != 0) {
    const bool is_wide =
        rows / down < first.columns / across && first.columns / (across + 1) >= kProductTileColumns;
    ++(is_wide ? across : down);
  }
  const auto run = [&](std::int64_t task) {
    Product part = products[task % count];
    const auto [top, height] =
        part_of(std::ssize(part.left_rows), kProductTileRows, task / count % down, down);
    const auto [left, width] = part_of(part.columns, kProductTileColumns, task / count / down, across);
    if (height == 0 || width == 0) return;
    part.left_rows = part.left_rows.subspan(top, height);
    part.out_rows = part.out_rows.subspan(top, height);
    part.right += left * part.right_step;
    part.out += left * part.out_step;
    if (part.bias != nullptr) part.bias += left;
    part.columns = width;
    multiply(part);
  };
  run_tasks(count * down * across, run);
}

const float* values_of(const at::Tensor& x) { return x.defined() ? x.const_data_ptr<float>() : nullptr; }

}  // namespace

at::Tensor gather_forward(const at::Tensor& inputs, const at::Tensor& weight, const at::Tensor& bias,
                          const ConvolutionAxes& axes) {
  const Unfolded unfolded(inputs, axes);
  at::Tensor outputs = new_image(inputs, weight.size(0), axes[0].outputs, axes[1].outputs);
  const Offsets weights = grid({}, {}, {std::ssize(unfolded.taps), 1});
  const Offsets places = places_in(outputs, {axes[0].outputs, 1}, {axes[1].outputs, 1});
  multiply_all({{.left = values_of(unfolded.image),
                 .left_rows = unfolded.places,
                 .left_depth = unfolded.taps,
                 .right = values_of(weight),
                 .right_depth = weights,
                 .right_step = std::ssize(weights),
                 .out = outputs.data_ptr<float>(),
                 .out_rows = places,
                 .columns = weight.size(0),
                 .bias = values_of(bias)}});
  return outputs;
}

at::Tensor spread_back(const at::Tensor& outputs, const at::Tensor& weight, const at::Tensor& bias,
                       const ConvolutionAxes& axes) {
  const at::Tensor image = framed(outputs, Phase::margin_of(axes[0]), Phase::margin_of(axes[1]));
  at::Tensor inputs = new_image(outputs, weight.size(1), axes[0].inputs, axes[1].inputs);
  std::deque<Offsets> kept;
  std::vector<Product> products;
  for (std::int64_t row = 0; row < std::min(axes[0].stride, axes[0].inputs); ++row) {
    for (std::int64_t column = 0; column < std::min(axes[1].stride, axes[1].inputs); ++column) {
      const Phase down(axes[0], row);
      const Phase across(axes[1], column);
      products.push_back(
          {.left = values_of(image),
           .left_rows = kept.emplace_back(places_in(image, {down.places.count, 1}, {across.places.count, 1})),
           .left_depth = kept.emplace_back(taps_in(image, down.sources, across.sources)),
           .right = values_of(weight),
           .right_depth = kept.emplace_back(places_in(weight, down.weights, across.weights)),
           .right_step = weight.stride(1),
           .out = inputs.data_ptr<float>(),
           .out_rows = kept.emplace_back(places_in(inputs, down.places, across.places)),
           .columns = weight.size(1),
           .bias = values_of(bias)});
    }
  }
  multiply_all(products);
  return inputs;
}

at::Tensor weight_gradient(const at::Tensor& inputs, const at::Tensor& by_outputs,
                           const ConvolutionAxes& axes) {
  const Unfolded unfolded(inputs, axes);
  const at::Tensor image = by_outputs.contiguous(at::MemoryFormat::ChannelsLast);
  const Offsets places = places_in(image, {axes[0].outputs, 1}, {axes[1].outputs, 1});

  // Neighbouring rows are the channels of one cache line at one tap, and so read the same lines.
  const std::int64_t channels = inputs.size(1);
  const std::int64_t kernel = axes[0].kernel * axes[1].kernel;
  Offsets weights;
  Offsets taps;
  for (std::int64_t first = 0; first < channels; first += kLineValues) {
    for (const std::int64_t weight :
         grid({}, {kernel, 1, first * kernel}, {std::min(kLineValues, channels - first), kernel})) {
      weights.push_back(weight);
      taps.push_back(unfolded.taps[weight]);
    }
  }

  // A small weight has too few rows and columns to share among threads, so its places are summed in parts.
  constexpr std::int64_t kPlacesPerPart = 1024;
  constexpr std::int64_t kMostValues = 1 << 19;
  const std::int64_t size = image.size(1) * std::ssize(weights);
  const std::int64_t parts =
      std::max<std::int64_t>(1, std::min(std::ssize(places) / kPlacesPerPart, kMostValues / size));
  const at::Tensor sums =
      at::empty({parts, image.size(1), channels, axes[0].kernel, axes[1].kernel}, image.options());
  std::vector<Product> products;
  for (std::int64_t part = 0; part < parts; ++part) {
    const auto [start, count] = part_of(std::ssize(places), 1, part, parts);
    products.push_back({.left = values_of(unfolded.image),
                        .left_rows = taps,
                        .left_depth = std::span(unfolded.places).subspan(start, count),
                        .right = values_of(image),
                        .right_depth = std::span(places).subspan(start, count),
                        .out = sums.data_ptr<float>() + (part * size),
                        .out_rows = weights,
                        .out_step = std::ssize(weights),
                        .columns = image.size(1)});
  }
  multiply_all(products);
  return parts == 1 ? sums[0] : sums.sum(0);
}

}  // namespace shardwave
