#pragma once

#include "tir/arith/analyzer.h"

namespace ingot::tir {

/// The rewriting behind `Analyzer::simplify`. Index arithmetic goes through polynomials; everything else is
/// rewritten from the leaves up.
class Simplifier {
 public:
  explicit Simplifier(const Analyzer& analyzer) : analyzer_(&analyzer) {}

  Expr simplify(const Expr& expr);

 private:
  // simplify.cpp: any type.
  Expr simplify_node(const Expr& expr);
  Expr simplify_choice(const Expr& expr);
  Expr simplify_assuming(const Expr& expr, const Expr& condition) const;
  Expr simplify_comparison(const Expr& expr);
  /// A simple condition that means `gap >= 0`.
  Expr at_least_zero(Polynomial gap) const;

  // simplify_index.cpp: i64.
  Polynomial index(const Expr& expr);
  Polynomial expand(const Expr& expr);
  /// For a division, remainder, minimum or maximum.
  Polynomial expand_atom(const Expr& expr);
  Polynomial extremum(Op op, const Polynomial& left, const Polynomial& right) const;
  Polynomial quotient(const Polynomial& dividend, const Polynomial& divisor) const;
  Polynomial remainder(const Polynomial& dividend, const Polynomial& divisor) const;
  /// Turns `x / d * d + x % d` back into `x`.
  Polynomial recombine(Polynomial sum) const;
  /// Finds `value = quotient * unit + remainder` with the remainder known to lie in [0, unit).
  std::optional<Polynomial::Division> split(const Polynomial& value, const Polynomial::Term& unit) const;
  bool is_non_negative(const Polynomial& value) const;

  const Analyzer* analyzer_;
};

}  // namespace ingot::tir
