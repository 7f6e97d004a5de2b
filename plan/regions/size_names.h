#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "plan/vocabulary.h"

namespace ingot::plan {

/// Gives a variable of its own to each extent that is more than a product of sizes, such as (height + 1) / 2.
/// The VM works it out once, and the kernel's index arithmetic stays simple enough to simplify.
class SizeNames {
 public:
  Expr name(const Expr& extent) {
    const Expr simple = simplify(extent);
    if (simple.is_integer() && simple.integer() >= 0) return simple;
    const Expr formula = simplify(expand(simple));
    Expr& known = names_[formula];
    if (!known) {
      known = is_product(simple) ? simple : is_product(formula) ? formula : new_size(formula);
      for (const Var& size : variables_of(known)) in_use_.insert(size);
    }
    return known;
  }

  Expr expand(const Expr& expr) const { return substitute(expr, formulas_); }

 private:
  Expr new_size(const Expr& formula) {
    const Var size = size_with_guess(fmt::format("size{}", formulas_.size()), estimate(formula));
    formulas_[size] = formula;
    return size;
  }

  bool is_product(const Expr& expr) const {
    if (expr.is(Op::Mul)) return is_product(expr.operand(0)) && is_product(expr.operand(1));
    if (expr.is(Op::Min))
      return is_product(expr.operand(0)) && expr.operand(1).is_integer() && is_product(expr.operand(1));
    // A count of tiles keeps its formula, which says that the tiles cover what they were cut from. That is no
    // use unless the kernel has that extent too.
    if (expr.is(Op::FloorDiv) && expr.operand(0).is(Op::Add) && expr.operand(1).is_integer()) {
      const Expr& sum = expr.operand(0);
      return is_product(expr.operand(1)) && is_product(sum.operand(0)) &&
             sum.operand(1).is_integer(expr.operand(1).integer() - 1) &&
             std::ranges::all_of(variables_of(sum), [&](const Var& size) { return in_use_.contains(size); });
    }
    return expr.is_integer() ? expr.integer() >= 0 : expr->is_size;
  }

  std::unordered_set<Expr> in_use_;
  Substitution names_;
  Substitution formulas_;
};

}  // namespace ingot::plan
