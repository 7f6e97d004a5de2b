#include "tir/schedule/analysis/space.h"

#include <algorithm>

namespace ingot::tir {
namespace {

bool is_sum_or_product(const Expr& expr) {
  return expr.type() == DType::I64 && !expr->touches_data &&
         (expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul) || expr.is(Op::Neg));
}

/// Multiplies a sum out, and joins `x / c * c + x % c` into `x`.
Expr collected(const Expr& sum) {
  const Polynomial polynomial(sum);
  for (const Polynomial::Term& term : polynomial.terms()) {
    if (term.atoms.size() != 1 || !term.atoms[0].is(Op::FloorMod)) continue;
    const Expr& dividend = term.atoms[0].operand(0);
    const Expr& divisor = term.atoms[0].operand(1);
    const Polynomial quotient(floor_div(dividend, divisor) * divisor * term.coefficient);
    const auto is_present = [&](const auto& part) {
      return std::ranges::count(polynomial.terms(), part) != 0;
    };
    if (!std::ranges::all_of(quotient.terms(), is_present)) continue;
    return collected((polynomial - quotient - term).to_expr() + dividend * term.coefficient);
  }
  return polynomial.to_expr();
}

/// Carries out a division whose remainder is plain to see.
Expr divided(const Expr& division, const Analyzer& analyzer) {
  const Polynomial divisor(division.operand(1));
  if (divisor.terms().size() != 1) return division;
  const auto [quotient, rest] = Polynomial(division.operand(0)).divide(divisor.terms()[0]);
  const Expr remainder = rest.to_expr();
  const bool is_exact =
      rest.is_zero() || analyzer.can_prove((remainder < division.operand(1)) & (remainder >= 0));
  if (!is_exact) return division;
  return division.is(Op::FloorDiv) ? quotient.to_expr() : remainder;
}

void transform_all(Space& space, const ExprRewriter& rewriter) {
  for (Expr& value : space.values) value = rewriter(value);
  for (Expr& condition : space.conditions) condition = rewriter(condition);
}

/// Which of the values and conditions use a variable.
std::vector<bool> users_of(const Space& space, const Var& variable) {
  std::vector<bool> users;
  for (const Expr& value : space.values) users.push_back(uses(value, variable));
  for (const Expr& condition : space.conditions) users.push_back(uses(condition, variable));
  return users;
}

bool is_used(const Space& space, const Var& variable) {
  return std::ranges::count(users_of(space, variable), true) != 0;
}

/// Turns a loop `f` that is used as `f / c` and `f % c` into two.
bool undo_fusion(Space& space, size_t position) {
  const Sweep fused = space.loops[position];
  Expr divisor;
  const auto look = [&](const Expr& part) {
    if (is_division(part) && part.operand(0) == fused.var && !uses_any(part.operand(1), space.loops))
      divisor = part.operand(1);
  };
  for (const Expr& value : space.values) visit(value, look);
  for (const Expr& condition : space.conditions) visit(condition, look);
  if (!divisor || divisor.is_integer(1) || (divisor.is_integer() && divisor.integer() <= 0)) return false;
  const std::optional<Polynomial> count = Polynomial(fused.extent).divide_exactly(Polynomial(divisor));
  if (!count) return false;

  const Var outer("outer");
  const Var inner("inner");
  space.loops[position] = {outer, count->to_expr()};
  space.loops.push_back({inner, divisor});
  const Analyzer analyzer = space.ranges();
  const ExprRewriter separate = [&](const Expr& expr) -> Expr {
    if (expr == fused.var) return outer * divisor + inner;
    if (is_division(expr) && expr.operand(0) == fused.var && expr.operand(1) == divisor)
      return expr.is(Op::FloorDiv) ? outer : inner;
    return map_operands(expr, separate);
  };
  transform_all(space, [&](const Expr& expr) { return tidy(separate(expr), analyzer); });
  return true;
}

/// Turns two loops that are only ever used as `outer * extent + inner` into one.
bool undo_split(Space& space, size_t inner_position, size_t depth) {
  const Sweep inner = space.loops[inner_position];
  if (!is_used(space, inner.var)) return false;
  for (size_t position = depth; position < space.loops.size(); ++position) {
    const Sweep outer = space.loops[position];
    if (position == inner_position || users_of(space, outer.var) != users_of(space, inner.var)) continue;
    Space joined = space;
    joined.loops[inner_position].extent = Polynomial(outer.extent * inner.extent).to_expr();
    const Analyzer analyzer = joined.ranges();
    const Substitution shift{{inner.var, inner.var - outer.var * inner.extent}};
    transform_all(joined, [&](const Expr& expr) {
      return uses(expr, inner.var) ? tidy(substitute(expr, shift), analyzer) : expr;
    });
    if (is_used(joined, outer.var)) continue;
    joined.loops.erase(joined.loops.begin() + static_cast<ptrdiff_t>(position));
    space = std::move(joined);
    return true;
  }
  return false;
}

/// Turns a condition `loop < limit` into the loop's extent.
bool absorb_guard(Space& space, size_t position) {
  Sweep& loop = space.loops[position];
  for (auto guard = space.conditions.begin(); guard != space.conditions.end(); ++guard) {
    if (!guard->is(Op::Less) || guard->operand(0) != loop.var) continue;
    const Expr limit = guard->operand(1);
    if (uses_any(limit, space.loops) || !simplify(limit <= loop.extent).is_integer(1)) continue;
    loop.extent = limit;
    space.conditions.erase(guard);
    return true;
  }
  return false;
}

bool remove_unit_loop(Space& space, size_t position) {
  const Sweep loop = space.loops[position];
  if (!loop.extent.is_integer(1)) return false;
  space.loops.erase(space.loops.begin() + static_cast<ptrdiff_t>(position));
  const Analyzer analyzer = space.ranges();
  transform_all(space, [&](const Expr& expr) {
    return uses(expr, loop.var) ? tidy(substitute(expr, {{loop.var, 0}}), analyzer) : expr;
  });
  return true;
}

bool untangle_once(Space& space, size_t depth) {
  const auto for_some_loop = [&](const auto& rule) {
    for (size_t position = depth; position < space.loops.size(); ++position) {
      if (rule(space, position)) return true;
    }
    return false;
  };
  return for_some_loop(absorb_guard) || for_some_loop(remove_unit_loop) || for_some_loop(undo_fusion) ||
         for_some_loop([&](Space& same, size_t position) { return undo_split(same, position, depth); });
}

}  // namespace

Analyzer Space::ranges() const {
  Analyzer analyzer;
  for (const Sweep& loop : loops)
    analyzer.bind(loop.var, loop.extent->touches_data ? kLargestSize : loop.extent);
  return analyzer;
}

Analyzer Space::facts() const {
  Analyzer analyzer = ranges();
  for (const Expr& condition : conditions) analyzer.assume(condition);
  for (const Expr& condition : inner_branches) analyzer.assume(condition);
  return analyzer;
}

std::vector<Sweep> Space::inner(size_t depth) const {
  return {loops.begin() + static_cast<ptrdiff_t>(depth), loops.end()};
}

Space space_of(const Path& path, const std::vector<Expr>& values) {
  Space space;
  Substitution meanings;
  bool is_in_block = false;
  const auto require = [&](const Expr& condition, std::vector<Expr>& list) {
    for (const Expr& conjunct : conjuncts(condition)) {
      const Expr meaning = substitute(conjunct, meanings);
      if (!meaning->touches_data) list.push_back(meaning);
    }
  };
  for (size_t i = 0; i < path.size(); ++i) {
    if (const auto* loop = path[i].as<For>()) {
      space.loops.push_back({loop->var, substitute(loop->extent, meanings)});
    } else if (const auto* block = path[i].as<Block>()) {
      require(block->predicate, space.conditions);
      is_in_block = true;
      for (const Axis& axis : block->axes) meanings[axis.var] = substitute(axis.binding, meanings);
    } else if (const auto* let = path[i].as<Let>()) {
      meanings[let->var] = substitute(let->value, meanings);
    } else if (const auto* branch = path[i].as<If>(); branch && i + 1 < path.size()) {
      if (path[i + 1].get() != branch->otherwise.get())
        require(branch->condition, is_in_block ? space.inner_branches : space.conditions);
    }
  }
  space.values = substitute(values, meanings);
  return space;
}

Space untangled(Space space, size_t depth) {
  const std::vector<Sweep> inner = space.inner(depth);
  const auto is_ragged = [&](const Sweep& loop) {
    return loop.extent->touches_data || uses_any(loop.extent, inner);
  };
  if (std::ranges::any_of(inner, is_ragged)) return space;
  space.inner_branches.clear();
  // Every step keeps the meaning, so it is safe to stop early should two rules undo each other.
  constexpr int kMostSteps = 100;
  try {
    Space result = space;
    for (int step = 0; step < kMostSteps && untangle_once(result, depth);) ++step;
    return result;
  } catch (const Polynomial::TooLarge&) {
    return space;
  }
}

Expr tidy(const Expr& binding, const Analyzer& analyzer) {
  const ExprRewriter tidy_atoms = [&](const Expr& expr) {
    return is_sum_or_product(expr) ? map_operands(expr, tidy_atoms) : tidy(expr, analyzer);
  };
  try {
    if (is_sum_or_product(binding)) return collected(tidy_atoms(binding));
    const Expr result = map_operands(binding, [&](const Expr& operand) { return tidy(operand, analyzer); });
    return is_division(result) ? divided(result, analyzer) : result;
  } catch (const Polynomial::TooLarge&) {
    return binding;
  }
}

bool uses_any(const Expr& expr, std::span<const Sweep> loops) {
  return std::ranges::any_of(loops, [&](const Sweep& loop) { return uses(expr, loop.var); });
}

bool is_division(const Expr& expr) {
  return (expr.is(Op::FloorDiv) || expr.is(Op::FloorMod)) && expr.type() == DType::I64 && !expr->touches_data;
}

}  // namespace ingot::tir
