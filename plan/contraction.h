#pragma once

#include <optional>

#include "plan/vocabulary.h"

namespace ingot::plan {

/// A sum of products, seen as `sum[batch..., row, column] += left[batch..., row, k...] * right[batch...,
/// k..., column]`. Matrix products, convolutions, einsums and the two halves of attention all are one. The
/// part that an axis plays is read off which factors use it.
struct Contraction {
  /// [batch..., rows, columns], where the rows are all points of the axes `m`.
  Shape shape() const;
  Shape depth() const;
  Expr rows() const { return rows_of(shape()); }
  Expr columns() const { return n.extent; }

  /// The values of the block's axes at indices within `shape()` and `depth()`.
  Substitution point(const Indices& at, const Indices& within_depth = {}) const;
  Expr left_at(const Indices& at, const Indices& within_depth) const {
    return substitute(left, point(at, within_depth));
  }
  Expr right_at(const Indices& head, const Indices& within_depth, const Expr& column) const {
    return substitute(right, point(joined(head, {0, column}), within_depth));
  }
  /// Null if there is no guard.
  Expr guard_at(const Indices& at) const { return guard ? substitute(guard, point(at)) : Expr(); }
  /// The term that two factors make. They may have been widened already.
  Expr multiply(const Expr& left_factor, const Expr& right_factor) const;
  /// The left factor without any test of its bounds, if that is an element of an array. Otherwise null.
  Expr left_load() const;
  /// Whether the depth is one axis, all along which the left operand lies in memory.
  bool is_plain() const { return k.size() == 1 && left.is(Op::Load); }

  std::vector<Axis> batch;
  std::vector<Axis> m;
  Axis n;
  /// None has an extent of one, unless it is the only one.
  std::vector<Axis> k;
  /// The factors, before they are widened. Where a guard left out some of a sum's terms, the left one is
  /// zero.
  Expr left;
  Expr right;
  /// Null, or a condition without which a whole sum is skipped.
  Expr guard;
  /// In terms of the two variables after it.
  Expr term;
  Var left_in_term;
  Var right_in_term;
};

/// Gives nothing unless the block sums products, of which only one factor varies along its last spatial axis.
std::optional<Contraction> as_contraction(const Block& block);
/// That of a sum over [batch..., m, n] with this term, which must be one.
Contraction contraction_of(const Shape& shape, const Expr& depth,
                           const std::function<Guarded(const Indices&, const Indices&)>& term);

}  // namespace ingot::plan
