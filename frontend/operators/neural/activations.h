#pragma once

// Activation functions on one element, for the operators that contain them.

#include <numbers>

#include "frontend/operators/common.h"
#include "graph/ops/activations.h"

namespace ingot::frontend {

using graph::gelu_tanh;
using graph::relu;

inline Expr sigmoid(const Expr& x) { return like(x, 1) / (exp(-x) + 1); }
inline Expr swish(const Expr& x, double alpha) { return x / (exp(x * like(x, -alpha)) + 1); }
inline Expr leaky_relu(const Expr& x, double alpha) { return select(x < 0, x * like(x, alpha), x); }
inline Expr thresholded_relu(const Expr& x, double alpha) { return select(x > like(x, alpha), x, 0); }
inline Expr elu(const Expr& x, double alpha) { return select(x < 0, like(x, alpha) * (exp(x) - 1), x); }
inline Expr softsign(const Expr& x) { return x / (abs(x) + 1); }

inline Expr hard_sigmoid(const Expr& x, double alpha, double beta) {
  return clamp(x * like(x, alpha) + like(x, beta), 0, 1);
}

/// log(1 + exp(x)), without overflow for large x or loss of precision for very negative x.
inline Expr softplus(const Expr& x) {
  const Expr small = exp(-abs(x));
  const Expr sum = small + 1;
  return relu(x) + select(equal(sum, 1), small, log(sum) * small / (sum - 1));
}

inline Expr gelu(const Expr& x) {
  return x * like(x, 0.5) * (tir::apply(Op::Erf, {x * like(x, 1 / std::numbers::sqrt2)}) + 1);
}

}  // namespace ingot::frontend
