#pragma once

// What Resize and the sampling operators share.

#include "frontend/operators/common.h"

namespace ingot::frontend {

/// The weight that linear interpolation gives to an element at some distance.
inline Expr linear_weight(const Expr& distance) { return maximum(1 - abs(distance), 0); }

/// The same for cubic convolution, whose slope at distance one is `slope`.
inline Expr cubic_weight(const Expr& distance, double slope) {
  const Expr x = abs(distance);
  const Expr near = (like(x, slope + 2) * x - like(x, slope + 3)) * x * x + 1;
  const Expr far = like(x, slope) * (((x - 5) * x + 8) * x - 4);
  return select(x <= 1, near, select(x < 2, far, 0));
}

}  // namespace ingot::frontend
