#pragma once

#include "tir/arith/analyzer.h"

namespace ingot::codegen {

/// Whether an i64 expression is known to lie in the range of i32.
bool fits_32_bits(const tir::Expr& index, const tir::Analyzer& analyzer);

/// Rewrites i64 arithmetic whose result fits 32 bits to work in 32 bits and widen at the end, or returns
/// null. A GPU's registers have 32 bits, so wider arithmetic takes twice as many, and several instructions.
tir::Expr narrow_index(const tir::Expr& index, const tir::Analyzer& analyzer);

}  // namespace ingot::codegen
