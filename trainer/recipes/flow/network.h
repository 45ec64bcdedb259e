#pragma once

#include <memory>

#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/recipes/flow/flow_config.h"

namespace shardwave::flow {

/// A text for each item: `tokens` (batch, tokens, width) and `pooled` (batch, width).
struct Text {
  at::Tensor tokens;
  at::Tensor pooled;

  Text pick(const at::Tensor& items) const;
  /// A batch of one, as a view of so many `items`.
  Text repeated(std::int64_t items) const;
};

/// A point on each item's path from data, at time 0, to noise, at time 1.
struct Point {
  /// (batch, frames, channels).
  at::Tensor latents;
  /// bool (batch, frames), or undefined if nothing is padded. Padding has no effect on the other frames.
  at::Tensor valid;
  /// (batch).
  at::Tensor time;

  Point pick(const at::Tensor& items) const;
};

/// The joint text-audio transformer, under MeanAudio's tensor names.
class Network {
 public:
  Network(const Scope& scope, const NetworkConfig& config);

  /// See Block::is_collective.
  bool is_collective() const;

  /// From text features to what the other calls take. It depends on neither the latents nor the time.
  Text project(const Text& features) const;

  /// The mean velocity between the `earlier` times (batch) and the point's. A flow-matching network ignores
  /// `earlier`, and gives the velocity at the point.
  at::Tensor operator()(const Point& point, const at::Tensor& earlier, const Text& text) const;

  /// How fast that changes as the point's time runs on and its latents move with `velocity`. It has no graph.
  at::Tensor derivative(const Point& point, const at::Tensor& earlier, const Text& text,
                        const at::Tensor& velocity) const;

 private:
  struct Layers;
  std::shared_ptr<const Layers> layers_;
};

}  // namespace shardwave::flow
