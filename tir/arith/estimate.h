#pragma once

// Guesses at symbolic extents, for choices that affect speed and never results.

#include "tir/ir/expr.h"

namespace ingot::tir {

inline constexpr int64_t kTypicalSize = 128;

/// A size variable that carries a guess at its value. Others are taken to be kTypicalSize.
Var size_with_guess(std::string name, int64_t guess);

/// The value of an extent if its variables are as guessed, and at least one.
int64_t estimate(const Expr& extent);
/// The same with one guess for all variables.
int64_t estimate(const Expr& extent, int64_t guess);
/// For choices that would cost dearly if the extent turned out large: a symbolic one is at least
/// kTypicalSize.
int64_t ample_estimate(const Expr& extent);

}  // namespace ingot::tir
