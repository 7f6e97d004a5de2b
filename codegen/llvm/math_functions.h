#pragma once

#include <span>

#include "codegen/llvm/real.h"
#include "tir/ir/expr.h"

namespace ingot::codegen {

/// Writes in line a function that a CPU takes from its C library: Rem, or one from Exp to Atanh but Sqrt. A
/// GPU has no such library, and a CPU's takes no vectors. Neither do Rem, Sin, Cos and Tan here.
///
/// The results are within 4e-15 of the true ones, relatively, and special values are treated as in C. The
/// builder must not let products and sums fuse, since some steps find the rounding error of others.
Real emit_math_function(tir::Op op, std::span<const Real> operands);

/// `x` less some whole number of quarter turns.
struct ReducedAngle {
  /// About pi/4 at most, either way. NaN unless `x` is finite.
  Real angle;
  /// An i64, of which only the last two bits count.
  llvm::Value* quarters;
};

/// Keeps full precision however large `x` is, or however near to a multiple of pi/2.
ReducedAngle reduce_angle(const Real& x);

}  // namespace ingot::codegen
