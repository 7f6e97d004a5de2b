#include "tir/arith/prover.h"

#include <algorithm>

#include "tir/arith/memo.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {

bool Prover::prove(const Polynomial& goal, int depth) {
  const Bounds bounds = analyzer_.bounds(goal);
  if (bounds.min >= 0) return true;
  if (bounds.max < 0 || depth == 0 || analyzer_.memo().counterexamples.refute(goal, analyzer_) || --fuel_ < 0)
    return false;
  const auto [term, atom] = innermost(goal);
  if (term == nullptr) return false;

  // A maximum that is subtracted, or a minimum that is added, could be either of its operands.
  if ((atom.is(Op::Max) && term->coefficient < 0) || (atom.is(Op::Min) && term->coefficient > 0) ||
      atom.is(Op::Select)) {
    const auto [multiples, rest] = goal.divide({{atom}, 1});
    const size_t last = atom.operands().size() - 1;
    if (prove(multiples * Polynomial(atom.operand(last - 1)) + rest, depth - 1) &&
        prove(multiples * Polynomial(atom.operand(last)) + rest, depth - 1)) {
      return true;
    }
  }
  const auto helps = [&, term = term, atom = atom](const Polynomial& fact) {
    const std::optional<Polynomial> next = eliminate(goal, *term, atom, fact);
    return next && prove(*next, depth - 1);
  };
  return std::any_of(analyzer_.facts_.rbegin(), analyzer_.facts_.rend(), helps) ||
         std::ranges::any_of(facts_about(atom), helps);
}

std::pair<const Polynomial::Term*, Expr> Prover::innermost(const Polynomial& goal) const {
  // An atom ranks with the latest-bound variable in it, and above that variable if it is compound.
  const auto rank_of = [&](const Expr& atom) {
    std::pair<ptrdiff_t, int> rank{-1, 0};
    visit(atom, [&](const Expr& part) {
      ++rank.second;
      if (const auto* range = part.is(Op::Variable) ? analyzer_.range_of(part) : nullptr) {
        rank.first = std::max(rank.first, range - analyzer_.ranges_.data());
      }
    });
    return rank;
  };
  std::pair<const Polynomial::Term*, Expr> best{nullptr, {}};
  std::tuple<ptrdiff_t, int, bool> best_rank{-2, 0, false};
  for (const Polynomial::Term& term : goal.terms()) {
    for (const Expr& atom : term.atoms) {
      const auto [depth, size] = rank_of(atom);
      const std::tuple rank{depth, size, term.coefficient < 0};
      if (rank <= best_rank) continue;
      best_rank = rank;
      best = {&term, atom};
    }
  }
  return best;
}

std::vector<Polynomial> Prover::facts_about(const Expr& atom) const {
  const Polynomial self(atom);
  std::vector<Polynomial> facts;
  if (const auto* range = atom.is(Op::Variable) ? analyzer_.range_of(atom) : nullptr) {
    if (!range->extent.is_constant()) facts.push_back(range->extent - 1 - self);
  } else if (atom.is(Op::Min) || atom.is(Op::Max)) {
    for (const Expr& operand : atom.operands()) {
      facts.push_back((Polynomial(operand) - self) * (atom.is(Op::Min) ? 1 : -1));
    }
  } else if ((atom.is(Op::FloorDiv) || atom.is(Op::FloorMod)) && analyzer_.bounds(atom.operand(1)).min >= 0) {
    const Polynomial dividend(atom.operand(0));
    const Polynomial divisor(atom.operand(1));
    const Polynomial remainder = atom.is(Op::FloorDiv) ? dividend - divisor * self : self;
    if (atom.is(Op::FloorDiv)) facts.push_back(remainder);
    if (atom.is(Op::FloorDiv) || !divisor.is_constant()) facts.push_back(divisor - 1 - remainder);
  }
  const Bounds bounds = analyzer_.atom_bounds(atom);
  if (bounds.min != Bounds::kNoMin) facts.push_back(self - bounds.min);
  if (bounds.max < kLargestSize / 1024) facts.push_back(Polynomial(bounds.max) - self);
  return facts;
}

std::optional<Polynomial> Prover::eliminate(const Polynomial& goal, const Polynomial::Term& term,
                                            const Expr& atom, const Polynomial& fact) const {
  for (const Polynomial::Term& match : fact.terms()) {
    if ((match.coefficient < 0) != (term.coefficient < 0) || std::ranges::count(match.atoms, atom) == 0)
      continue;
    Polynomial::Term common = common_factor(term, match);
    if (term.coefficient < 0) common.coefficient = -common.coefficient;
    const Polynomial goal_scale = Polynomial(match).divide(common).quotient;
    const Polynomial fact_scale = Polynomial(term).divide(common).quotient;
    if (analyzer_.bounds(goal_scale).min < 0 || analyzer_.bounds(fact_scale).min < 0) continue;
    // For integers, scale * goal > -scale is enough.
    return goal * goal_scale + goal_scale - 1 - fact * fact_scale;
  }
  return std::nullopt;
}

bool may_divide_by_zero(const Expr& expr, const Analyzer& analyzer) {
  bool found = false;
  visit(expr, [&](const Expr& part) {
    found |= part.op() >= Op::Div && part.op() <= Op::FloorMod &&
             !analyzer.can_prove(not_equal(part.operand(1), 0));
  });
  return found;
}

}  // namespace ingot::tir
