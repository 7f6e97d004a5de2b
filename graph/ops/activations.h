#pragma once

// The activation functions that the front end and the passes share, on one element.

#include <numbers>

#include "tir/ir/expr.h"

namespace ingot::graph {

inline tir::Expr relu(const tir::Expr& x) { return maximum(x, like(x, 0)); }

inline tir::Expr gelu_tanh(const tir::Expr& x) {
  const tir::Expr inner =
      x * (x * x * like(x, 0.044715) + 1) * like(x, std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * like(x, 0.5) * (tir::apply(tir::Op::Tanh, {inner}) + 1);
}

}  // namespace ingot::graph
