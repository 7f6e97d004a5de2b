#pragma once

#include <span>

#include "tir/ir/expr.h"

namespace ingot::tir {

/// One element: `integer` for bools and integers, `number` for floats.
struct Scalar {
  DType dtype = DType::I64;
  int64_t integer = 0;
  double number = 0;
};

/// The meaning of every operation from Cast to Select and from Exp to Round, on scalars. The interpreter and
/// the simplifier share it, so that folding cannot differ from running. Floats are computed in double
/// precision and rounded to `result`.
Scalar evaluate(Op op, DType result, std::span<const Scalar> operands);

/// Reads and writes an element in memory.
Scalar load_scalar(DType dtype, const void* element);
void store_scalar(const Scalar& scalar, void* element);

/// Converts to and from Integer and Float expressions.
Scalar scalar_of(const Expr& constant);
Expr constant(const Scalar& scalar);

}  // namespace ingot::tir
