#include "tir/arith/interval.h"

#include <algorithm>

#include "tir/arith/prover.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

using MaybeInterval = std::optional<Interval>;

/// Interval arithmetic over simplified expressions.
class IntervalFinder {
 public:
  IntervalFinder(const std::vector<Sweep>& sweeps, Analyzer analyzer)
      : sweeps_(sweeps), inside_(std::move(analyzer)) {
    for (const Sweep& sweep : sweeps) inside_.bind(sweep.var, sweep.extent);
  }

  MaybeInterval find(const Expr& expr) const { return evaluate(inside_.simplify(expr)); }

 private:
  MaybeInterval evaluate(const Expr& expr) const {
    if (expr->touches_data || expr.lanes() != 1) return std::nullopt;
    if (std::ranges::none_of(sweeps_, [&](const Sweep& sweep) { return uses(expr, sweep.var); })) {
      return Interval{expr, expr};
    }
    if (expr.is(Op::Variable)) {
      const MaybeInterval extent = find(std::ranges::find(sweeps_, Var::from(expr), &Sweep::var)->extent);
      return extent ? MaybeInterval({0, extent->max - 1}) : std::nullopt;
    }
    if (expr.operands().size() >= 2) {
      const MaybeInterval left = evaluate(expr.operands().end()[-2]);
      const MaybeInterval right = evaluate(expr.operands().back());
      if (MaybeInterval result = left && right ? combine(expr, *left, *right) : std::nullopt) return result;
    }
    const Bounds bounds = inside_.bounds(expr);
    if (bounds.min < -kLargestUsefulBound || bounds.max > kLargestUsefulBound) return std::nullopt;
    return Interval{bounds.min, bounds.max};
  }

  MaybeInterval combine(const Expr& expr, const Interval& left, const Interval& right) const {
    switch (expr.op()) {
      case Op::Add: return Interval{left.min + right.min, left.max + right.max};
      case Op::Sub: return Interval{left.min - right.max, left.max - right.min};
      case Op::Mul: return multiply(left, right);
      case Op::Min: return Interval{minimum(left.min, right.min), minimum(left.max, right.max)};
      case Op::Max: return Interval{maximum(left.min, right.min), maximum(left.max, right.max)};
      case Op::IfElse:
        if (may_divide_by_zero(expr, inside_)) return std::nullopt;
        [[fallthrough]];
      case Op::Select: return hull(left, right, inside_);
      case Op::FloorDiv:
      case Op::FloorMod: return divide(expr.op(), left, right);
      default: return std::nullopt;
    }
  }

  Interval multiply(const Interval& left, const Interval& right) const {
    if (left.min == left.max && right.min != right.max) return multiply(right, left);
    const Interval straight{left.min * right.min, left.max * right.max};
    const bool is_scaled = right.min == right.max;
    if (inside_.can_prove(right.min >= 0) && (is_scaled || inside_.can_prove(left.min >= 0))) return straight;
    if (is_scaled && inside_.can_prove(right.max <= 0)) return {straight.max, straight.min};
    const Expr first = left.min * right.max;
    const Expr second = left.max * right.min;
    return {minimum(minimum(straight.min, straight.max), minimum(first, second)),
            maximum(maximum(straight.min, straight.max), maximum(first, second))};
  }

  MaybeInterval divide(Op op, const Interval& dividend, const Interval& divisor) const {
    if (divisor.min != divisor.max || !inside_.can_prove(divisor.min >= 0)) return std::nullopt;
    const Interval quotient{floor_div(dividend.min, divisor.min), floor_div(dividend.max, divisor.min)};
    if (op == Op::FloorDiv) return quotient;
    if (!inside_.can_prove_equal(quotient.min, quotient.max)) return Interval{0, divisor.min - 1};
    const Expr first = floor_mod(dividend.min, divisor.min);
    return Interval{first, first + (dividend.max - dividend.min)};
  }

  const std::vector<Sweep>& sweeps_;
  Analyzer inside_;
};

}  // namespace

std::optional<Interval> interval_of(const Expr& expr, const std::vector<Sweep>& sweeps,
                                    const Analyzer& analyzer) {
  const MaybeInterval interval = IntervalFinder(sweeps, analyzer).find(expr);
  if (!interval) return std::nullopt;
  return Interval{analyzer.simplify(interval->min), analyzer.simplify(interval->max)};
}

Interval hull(const Interval& left, const Interval& right, const Analyzer& analyzer) {
  return {analyzer.simplify(minimum(left.min, right.min)), analyzer.simplify(maximum(left.max, right.max))};
}

}  // namespace ingot::tir
