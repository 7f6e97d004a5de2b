#pragma once

// Orders the ways to give up precision, from the best bargain to the worst.

#include <vector>

#include "graph/ir/leeway.h"

namespace ingot::driver {

/// What one precision does to one layer, beside float32.
struct Trade {
  graph::Precision precision = graph::Precision::Float32;
  double saved_seconds = 0;
  /// What it adds to the square of the outputs' relative error. Those of different layers nearly add up.
  double squared_error = 0;
};

/// A layer's move to a trade, from float32 or from its last rung.
struct Rung {
  size_t layer;
  Trade trade;
};

/// Given each layer's trades. Any number of rungs from the first saves the most time that its error allows.
/// It ends where a second would cost more than `highest_price` in squared error.
std::vector<Rung> build_ladder(const std::vector<std::vector<Trade>>& trades, double highest_price);

/// The trade that each layer has reached after some rungs.
std::vector<Trade> climb(std::span<const Rung> rungs, size_t layers);

}  // namespace ingot::driver
