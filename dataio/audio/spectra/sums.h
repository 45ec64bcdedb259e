#pragma once

#include <span>

// Reductions that take many values at a time, in an order that is the same on all CPUs.
namespace shardwave {

double sum_of(std::span<const float> values);
/// The sum of the squares.
double energy_of(std::span<const float> values);
/// Minus infinity if there is none.
float largest_of(std::span<const float> values);

}  // namespace shardwave
