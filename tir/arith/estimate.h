#pragma once

#include "tir/ir/expr.h"

namespace ingot::tir {

/// The value of an extent, with a middling guess for each of its variables. For choices that affect speed
/// and never results.
int64_t estimate(const Expr& extent);
int64_t estimate(const Expr& extent, int64_t guess);

}  // namespace ingot::tir
