#pragma once

// Operations that processors lack, in terms of those that they have. Each function returns null for any other
// operation. A result uses its sub-expressions many times, so it must be emitted as a graph and not as a
// tree.

#include "tir/ir/expr.h"

namespace ingot::codegen {

/// Arithmetic on 16-bit floats is done in f32 and rounded back. With `converts_half`, casts between f16 and
/// f32 are left to the processor. Dot products of words become shifts, products and sums.
tir::Expr expand(const tir::Expr& expr, bool converts_half);

/// exp, log, erf, tanh, sin, cos and atan of f32 become approximations that vectorise. They are within 4e-7
/// of the true value, relatively, with fused multiply-adds or without, and treat NaN and the infinities as
/// the true functions do. exp gives zero for results below 2e-38.
tir::Expr approximate(const tir::Expr& expr);

}  // namespace ingot::codegen
