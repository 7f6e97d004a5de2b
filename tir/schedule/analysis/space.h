#pragma once

#include <span>
#include <vector>

#include "tir/arith/interval.h"
#include "tir/schedule/analysis/path.h"

namespace ingot::tir {

/// The iterations that reach a statement, and some values in each. All is in terms of the loops and sizes.
struct Space {
  /// Outermost first.
  std::vector<Sweep> loops;
  /// What predicates and branches require of an iteration, apart from anything that depends on data.
  std::vector<Expr> conditions;
  /// The same for the branches inside blocks. They skip a statement, but the block's instance still runs.
  std::vector<Expr> inner_branches;
  std::vector<Expr> values;

  /// Knows the ranges of the loops.
  Analyzer ranges() const;
  /// Knows the conditions as well.
  Analyzer facts() const;
  /// The loops but the `depth` outermost.
  std::vector<Sweep> inner(size_t depth) const;
};

/// The space inside the last statement of a path. `values` may use any variable that is visible there.
Space space_of(const Path& path, const std::vector<Expr>& values = {});

/// Describes the same iterations with the splits and fusions of the inner loops undone, as far as possible.
Space untangled(Space space, size_t depth);

/// Simplifies a binding, but gently. Loops of extent one stay in it, since that is how they are known to be
/// spatial or reducing. A quotient and its remainder keep their common dividend, since that is how a fused
/// loop is recognised.
Expr tidy(const Expr& binding, const Analyzer& analyzer);

bool uses_any(const Expr& expr, std::span<const Sweep> loops);
bool is_division(const Expr& expr);

}  // namespace ingot::tir
