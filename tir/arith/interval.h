#pragma once

#include <optional>
#include <vector>

#include "tir/arith/analyzer.h"

namespace ingot::tir {

/// A constant bound past this comes from the one that every size has. It is true, but no region should be cut
/// to it.
constexpr int64_t kLargestUsefulBound = kLargestSize >> 16;

/// Symbolic bounds, both included.
struct Interval {
  Expr min;
  Expr max;
};

/// A variable that takes every value in [0, extent).
struct Sweep {
  Var var;
  Expr extent;
};

/// The values that an i64 expression may take while `sweeps` run, in terms of the other variables.
/// The sweeps are ordered from the outside in, so an extent may use those before it. The result may be too
/// wide, never too narrow; it is empty-handed where a bound would depend on loaded data, and for a
/// vector.
std::optional<Interval> interval_of(const Expr& expr, const std::vector<Sweep>& sweeps,
                                    const Analyzer& analyzer);

/// The smallest interval that holds both.
Interval hull(const Interval& left, const Interval& right, const Analyzer& analyzer);

}  // namespace ingot::tir
