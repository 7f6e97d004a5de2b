#pragma once

// The activation functions that the front end and the passes share, on one element.

#include <numbers>

#include "tir/ir/expr.h"

namespace ingot::graph {

inline tir::Expr relu(const tir::Expr& x) { return maximum(x, like(x, 0)); }

/// log(1 + x). Near zero it divides out the error of rounding the sum, by Kahan's method.
inline tir::Expr log_of_one_plus(const tir::Expr& x) {
  const tir::Expr sum = x + 1;
  const tir::Expr logarithm = tir::apply(tir::Op::Log, {sum});
  return select(equal(sum, 1), x, select(x < 1, logarithm * (x / (sum - 1)), logarithm));
}

/// x (1 + tanh(u)) / 2 is x / (1 + exp(-2u)), in which nothing cancels where x is negative.
inline tir::Expr gelu_tanh(const tir::Expr& x) {
  const tir::Expr exponent =
      x * (x * x * like(x, 0.044715) + 1) * like(x, -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x / (tir::apply(tir::Op::Exp, {exponent}) + 1);
}

}  // namespace ingot::graph
