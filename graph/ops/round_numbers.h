#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace ingot::graph {

/// Whether weights are whole numbers or simple fractions. Products with those may be meant to be exact, as a
/// count is, so they must not be traded for others that round.
inline bool are_round_numbers(std::span<const float> weights) {
  constexpr float kFinestStep = 0x1p-8;
  return std::ranges::all_of(weights, [](float weight) { return std::fmod(weight, kFinestStep) == 0; });
}

}  // namespace ingot::graph
