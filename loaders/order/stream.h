#pragma once

#include <cstdint>

#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/order/order.h"

namespace shardwave {

/// Draws without end from the positions below a count, which stand for the rows of one source in one bucket.
/// Each slot counts its own turns.
class Stream {
 public:
  Stream(const OrderSettings& settings, Shuffle shuffle, bool replacement);

  const Order& order() const { return order_; }
  /// Whether order() says all there is to say.
  bool follows_order() const { return shuffle_ == Shuffle::kLanes && !replacement_; }

  std::uint64_t position(std::uint64_t turn, std::uint64_t slot) const;

  /// Another to try in its place, for `attempt` from 1. The first are near it, where the node has the bytes
  /// at hand, and later ones may be anywhere.
  std::uint64_t substitute(std::uint64_t turn, std::uint64_t slot, std::uint64_t attempt) const;

 private:
  std::uint64_t any_for(std::uint64_t slot, RandomKey key) const;

  Order order_;
  Shuffle shuffle_;
  bool replacement_;
  RandomKey draws_key_;
  RandomKey substitutes_key_;
};

}  // namespace shardwave
