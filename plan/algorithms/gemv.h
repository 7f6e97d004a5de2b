#pragma once

#include "plan/layout/panels.h"

namespace ingot::plan {

/// A product of a row or two, split along its depth: that is cut into blocks, and each block's sum is taken
/// several ways at once, so that no sum waits for the one before it. A task streams one panel through those
/// sums.
struct SplitK {
  /// Where a term lies. `steps` are within those below.
  struct Point {
    Expr row;
    Expr column;
    Expr block;
    Expr way;
    Indices steps;
  };

  int64_t panel = 0;
  int64_t blocks = 1;
  int64_t ways = 1;
  /// The first is a loop, and any others are unrolled.
  Shape steps;
  std::function<Expr(const Point&)> term;
  /// Turns the total of a block's terms into what it adds to the result.
  std::function<Expr(const Expr& total, const Expr& block, const Expr& column)> finish_block;
  /// How far ahead in the panel to prefetch, or zero.
  int64_t prefetch_bytes = 0;
};

/// How many times a panel's vectors fit in that many registers: a power of two, and at least one.
int64_t ways_within(int64_t registers, int64_t panel, const Target& target);

/// Defines the draft's contraction, which has no batch, in that way.
Algorithm split_k(Draft& draft, const SplitK& split);

}  // namespace ingot::plan
