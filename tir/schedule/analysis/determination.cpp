#include "tir/schedule/analysis/determination.h"

#include <algorithm>
#include <cstdlib>

namespace ingot::tir {
namespace {

/// Writes `x` as `x / c * c + x % c` wherever a guard speaks of `x / c`, so that the guard can bound that
/// digit.
Expr in_digits_of(const Expr& guard, const Expr& value) {
  Expr result = value;
  visit(guard, [&](const Expr& part) {
    if (!is_division(part) || !part.is(Op::FloorDiv)) return;
    const Polynomial dividend(part.operand(0));
    const Polynomial sum(result);
    if (dividend.is_constant()) return;
    const auto term = std::ranges::find(sum.terms(), dividend.terms()[0].atoms, &Polynomial::Term::atoms);
    if (term == sum.terms().end()) return;
    const Expr digits = part * part.operand(1) + floor_mod(part.operand(0), part.operand(1));
    result = result + (digits - part.operand(0)) * (term->coefficient / dividend.terms()[0].coefficient);
  });
  return result;
}

/// Collects what must be equal in two iterations. An expression with that property is called fixed.
class Solver {
 public:
  Solver(const Space& space, size_t depth)
      : analyzer_(space.facts()), ranges_(space.ranges()), loops_(space.inner(depth)) {
    for (const Expr& value : space.values) {
      if (value->touches_data) continue;
      add(fixed_sums_, tidy(value, ranges_));
      for (const Expr& condition : space.conditions) add(fixed_sums_, in_digits_of(condition, value));
    }
  }

  std::vector<Var> solve() {
    while (!open_loops().empty() && (deduce() || fix_zeros())) {
    }
    return open_loops();
  }

 private:
  static void add(std::vector<Expr>& list, const Expr& expr) {
    if (std::ranges::count(list, expr) == 0) list.push_back(expr);
  }

  std::vector<Var> open_loops() const {
    std::vector<Var> open;
    for (const Sweep& loop : loops_) {
      if (!is_fixed(loop.var)) open.push_back(loop.var);
    }
    return open;
  }

  bool is_fixed(const Expr& expr) const {
    if (std::ranges::count(fixed_atoms_, expr) != 0) return true;
    if (expr.is(Op::Variable)) return !uses_any(expr, loops_);
    return std::ranges::all_of(expr.operands(), [&](const Expr& operand) { return is_fixed(operand); });
  }

  /// Returns whether it learnt anything.
  bool deduce() {
    const size_t before = fixed_sums_.size() + fixed_atoms_.size();
    for (const Expr& sum : fixed_sums_) take_apart(Polynomial(sum));
    for (const Expr& atom : fixed_atoms_) {
      if (!is_division(atom) || !is_fixed(atom.operand(1)) || is_fixed(atom.operand(0))) continue;
      const Expr partner = apply(atom.is(Op::FloorDiv) ? Op::FloorMod : Op::FloorDiv, atom.operands());
      if (is_fixed(partner) || is_fixed(ranges_.simplify(partner))) add(fixed_sums_, atom.operand(0));
    }
    return fixed_sums_.size() + fixed_atoms_.size() > before;
  }

  /// A guard may leave a loop, or a digit of one, no value but zero.
  bool fix_zeros() {
    const size_t before = fixed_atoms_.size();
    const auto examine = [&](const Expr& atom) {
      if (!atom.is(Op::Variable) && !is_division(atom)) return;
      if (!is_fixed(atom) && analyzer_.can_prove((atom <= 0) & (atom >= 0))) add(fixed_atoms_, atom);
    };
    for (const Var& loop : open_loops()) examine(loop);
    for (const Expr& sum : fixed_sums_) visit(sum, examine);
    return fixed_atoms_.size() > before;
  }

  void take_apart(const Polynomial& sum) {
    Polynomial open;
    for (const Polynomial::Term& term : sum.terms()) {
      if (!std::ranges::all_of(term.atoms, [&](const Expr& atom) { return is_fixed(atom); }))
        open = open + term;
    }
    if (const Expr atom = open.as_atom()) return add(fixed_atoms_, atom);
    if (const Expr atom = (Polynomial() - open).as_atom()) return add(fixed_atoms_, atom);
    for (Polynomial::Term stride : open.terms()) {
      std::vector<Expr> fixed(stride.atoms.begin(), stride.atoms.end());
      std::erase_if(fixed, [&](const Expr& atom) { return !is_fixed(atom); });
      stride.atoms = Atoms(std::move(fixed));
      stride.coefficient = std::abs(stride.coefficient);
      if (stride == Polynomial::Term{}) continue;
      const auto [high, low] = open.divide(stride);
      if (!varies_by_less(low, Polynomial(stride).to_expr())) continue;
      take_apart(high);
      return take_apart(low);
    }
  }

  bool varies_by_less(const Polynomial& low, const Expr& stride) const {
    const Expr digit = low.to_expr();
    if (stride.is_integer()) {
      const auto [min, max] = analyzer_.bounds(digit);
      const bool is_small = std::min(min, max) > -kLargestSize && std::max(min, max) < kLargestSize;
      if (is_small && max - min < stride.integer()) return true;
    }
    return analyzer_.can_prove((digit < stride) & (digit >= 0));
  }

  Analyzer analyzer_;
  Analyzer ranges_;
  std::vector<Sweep> loops_;
  std::vector<Expr> fixed_sums_;
  std::vector<Expr> fixed_atoms_;
};

}  // namespace

std::vector<Var> undetermined_loops(const Space& space, size_t depth) { return Solver(space, depth).solve(); }

}  // namespace ingot::tir
