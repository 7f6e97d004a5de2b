#pragma once

#include <fmt/format.h>

#include "plan/vocabulary.h"

namespace ingot::plan {

/// Gives a variable of its own to each extent that is more than a product of sizes, such as (height + 1) / 2.
/// The VM works it out once, and the kernel's index arithmetic stays simple enough to simplify.
class SizeNames {
 public:
  Expr name(const Expr& extent) {
    Expr simple = simplify(extent);
    if (is_product(simple)) return simple;
    Expr formula = simplify(expand(simple));
    if (is_product(formula)) return formula;
    Expr& variable = names_[formula];
    if (!variable) {
      variable = size_with_guess(fmt::format("size{}", formulas_.size()), estimate(formula));
      formulas_[variable] = formula;
    }
    return variable;
  }

  Expr expand(const Expr& expr) const { return substitute(expr, formulas_); }

 private:
  static bool is_product(const Expr& expr) {
    if (expr.is(Op::Mul)) return is_product(expr.operand(0)) && is_product(expr.operand(1));
    if (expr.is(Op::Min))
      return is_product(expr.operand(0)) && expr.operand(1).is_integer() && is_product(expr.operand(1));
    // A count of tiles keeps its formula, which says that the tiles cover what they were cut from.
    if (expr.is(Op::FloorDiv) && expr.operand(0).is(Op::Add) && expr.operand(1).is_integer()) {
      const Expr& sum = expr.operand(0);
      return is_product(expr.operand(1)) && is_product(sum.operand(0)) &&
             sum.operand(1).is_integer(expr.operand(1).integer() - 1);
    }
    return expr.is_integer() ? expr.integer() >= 0 : expr->is_size;
  }

  Substitution names_;
  Substitution formulas_;
};

}  // namespace ingot::plan
