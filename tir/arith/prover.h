#pragma once

#include "tir/arith/analyzer.h"

namespace ingot::tir {

/// Tries to show that a polynomial is never negative. Where constant bounds do not settle it, it eliminates
/// the innermost atom by subtracting something known to be non-negative, in the manner of Fourier and
/// Motzkin, and tries again. The search is cut short, so failing proves nothing.
class Prover {
 public:
  explicit Prover(const Analyzer& analyzer) : analyzer_(analyzer) {}

  bool is_non_negative(const Polynomial& goal) { return prove(goal, kDepth); }

 private:
  static constexpr int kDepth = 8;

  bool prove(const Polynomial& goal, int depth);
  /// The term and atom to eliminate next.
  std::pair<const Polynomial::Term*, Expr> innermost(const Polynomial& goal) const;
  /// Non-negative polynomials that follow from what `atom` is.
  std::vector<Polynomial> facts_about(const Expr& atom) const;
  /// A goal without `term` that implies the old one, given that `fact` is non-negative.
  std::optional<Polynomial> eliminate(const Polynomial& goal, const Polynomial::Term& term, const Expr& atom,
                                      const Polynomial& fact) const;

  const Analyzer& analyzer_;
  int fuel_ = 40;
};

/// The analyzer takes divisors to be positive, which is safe only where the division is sure to run. Ask this
/// before taking an expression out from under its guard.
bool may_divide_by_zero(const Expr& expr, const Analyzer& analyzer);

}  // namespace ingot::tir
