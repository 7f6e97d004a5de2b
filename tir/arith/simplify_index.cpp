// Simplification of index arithmetic: sums, products, divisions, remainders, minima and maxima of i64.

#include <algorithm>

#include "tir/arith/memo.h"
#include "tir/arith/prover.h"
#include "tir/arith/simplifier.h"

namespace ingot::tir {
namespace {

using Term = Polynomial::Term;

Polynomial atom(Op op, const Polynomial& left, const Polynomial& right) {
  return Polynomial(apply(op, {left.to_expr(), right.to_expr()}));
}

/// Like `Polynomial::divide`, but a constant divisor also takes its multiples out of the constant term.
Polynomial::Division divide(const Polynomial& dividend, const Term& divisor) {
  Polynomial::Division division = dividend.divide(divisor);
  if (!divisor.atoms.empty()) return division;
  const Polynomial carry = floor_divide(division.remainder.constant(), divisor.coefficient);
  return {division.quotient + carry, division.remainder - carry * divisor};
}

/// The factors, other than one and itself, that `divisor` shares with some term of `dividend`.
std::vector<Term> shared_factors(const Polynomial& dividend, const Term& divisor) {
  std::vector<Term> factors;
  for (const Term& term : dividend.terms()) {
    const Term factor = common_factor(term, divisor);
    if (term.atoms.empty() || factor == Term{} || factor == divisor) continue;
    if (std::ranges::count(factors, factor) == 0) factors.push_back(factor);
  }
  return factors;
}

bool is_division(const Expr& atom) { return atom.is(Op::FloorDiv) || atom.is(Op::FloorMod); }
bool has_division(const Term& term) { return std::ranges::any_of(term.atoms, is_division); }

}  // namespace

bool Simplifier::is_non_negative(const Polynomial& value) const {
  try {
    return Prover(*analyzer_).is_non_negative(value);
  } catch (const Polynomial::TooLarge&) {
    return false;
  }
}

Polynomial Simplifier::index(const Expr& expr) { return recombine(expand(expr)); }

Polynomial Simplifier::expand(const Expr& expr) {
  switch (expr.op()) {
    case Op::Integer: return expr.integer();
    case Op::Add: return expand(expr.operand(0)) + expand(expr.operand(1));
    case Op::Sub: return expand(expr.operand(0)) - expand(expr.operand(1));
    case Op::Mul: return expand(expr.operand(0)) * expand(expr.operand(1));
    case Op::Neg: return Polynomial() - expand(expr.operand(0));
    case Op::Variable: {
      const Bounds bounds = analyzer_->atom_bounds(expr);
      return bounds.min == bounds.max ? Polynomial(bounds.min) : Polynomial(expr);
    }
    default: break;
  }
  const bool has_rules = expr.op() >= Op::Div && expr.op() <= Op::Max;
  if (!has_rules || expr->touches_data) return Polynomial(simplify_node(expr));

  auto& memo = analyzer_->memo().expansions;
  if (const auto known = memo.find(expr); known != memo.end()) return known->second;
  Polynomial expansion = expand_atom(expr);
  return memo[expr] = std::move(expansion);
}

Polynomial Simplifier::expand_atom(const Expr& expr) {
  const Polynomial left = index(expr.operand(0));
  const Polynomial right = index(expr.operand(1));
  switch (expr.op()) {
    case Op::FloorDiv: return quotient(left, right);
    case Op::FloorMod: return remainder(left, right);
    case Op::Div:
    case Op::Rem:
      if (is_non_negative(left) && is_non_negative(right)) {
        return expr.is(Op::Div) ? quotient(left, right) : remainder(left, right);
      }
      if (const auto exact = left.divide_exactly(right)) return expr.is(Op::Div) ? *exact : Polynomial();
      return Polynomial(simplify_node(expr));
    default: return extremum(expr.op(), left, right);
  }
}

Polynomial Simplifier::extremum(Op op, const Polynomial& left, const Polynomial& right) const {
  if (is_non_negative(right - left)) return op == Op::Min ? left : right;
  if (is_non_negative(left - right)) return op == Op::Min ? right : left;
  const bool is_ordered = compare(left.to_expr(), right.to_expr()) > 0;
  return is_ordered ? atom(op, left, right) : atom(op, right, left);
}

std::optional<Polynomial::Division> Simplifier::split(const Polynomial& value, const Term& unit) const {
  Polynomial::Division division = divide(value, unit);
  if (unit.atoms.empty()) {
    const int64_t least = analyzer_->bounds(division.remainder).min;
    if (least != Bounds::kNoMin) {
      const Polynomial carry = floor_divide(least, unit.coefficient);
      division = {division.quotient + carry, division.remainder - carry * unit};
    }
  }
  if (!is_non_negative(Polynomial(unit) - 1 - division.remainder) || !is_non_negative(division.remainder)) {
    return std::nullopt;
  }
  return division;
}

Polynomial Simplifier::quotient(const Polynomial& dividend, const Polynomial& divisor) const {
  if (divisor.is_zero()) return {};
  if (dividend.is_constant() && divisor.is_constant())
    return floor_divide(dividend.constant(), divisor.constant());
  if (const auto exact = dividend.divide_exactly(divisor)) return *exact;
  if (divisor.terms().size() > 1 || analyzer_->bounds(divisor).min < 0) {
    if (is_non_negative(dividend) && is_non_negative(divisor - 1 - dividend)) return {};
    return atom(Op::FloorDiv, dividend, divisor);
  }

  const Term& unit = divisor.terms()[0];
  if (const auto parts = split(dividend, unit)) return parts->quotient;
  const auto [whole, rest] = divide(dividend, unit);
  // (16 * a + b) / 64 is a / 4, if b is less than 16.
  for (const Term& factor : shared_factors(rest, unit)) {
    if (analyzer_->bounds(Polynomial(factor)).min < 0) continue;
    if (const auto parts = split(rest, factor)) {
      return whole + quotient(parts->quotient, divisor.divide(factor).quotient);
    }
  }
  const Expr inner = (rest - rest.constant()).as_atom();
  if (inner && is_division(inner) && analyzer_->bounds(inner.operand(1)).min >= 0) {
    const Polynomial source(inner.operand(0));
    const Polynomial step(inner.operand(1));
    // Digits are kept in the one form x / a % b, which is what `recombine` looks for.
    if (inner.is(Op::FloorDiv)) return whole + quotient(source + step * rest.constant(), step * divisor);
    if (const auto radix = step.divide_exactly(divisor); radix && rest.constant() == 0) {
      return whole + remainder(quotient(source, divisor), *radix);
    }
  }
  return whole + atom(Op::FloorDiv, rest, divisor);
}

Polynomial Simplifier::remainder(const Polynomial& dividend, const Polynomial& divisor) const {
  if (divisor.is_zero() || dividend.divide_exactly(divisor)) return {};
  if (dividend.is_constant() && divisor.is_constant())
    return floor_modulo(dividend.constant(), divisor.constant());
  if (divisor.terms().size() > 1 || analyzer_->bounds(divisor).min < 0) {
    if (is_non_negative(dividend) && is_non_negative(divisor - 1 - dividend)) return dividend;
    return atom(Op::FloorMod, dividend, divisor);
  }

  const Term& unit = divisor.terms()[0];
  if (const auto parts = split(dividend, unit)) return parts->remainder;
  const Polynomial rest = divide(dividend, unit).remainder;
  // (16 * a + b) % 64 is a % 4 * 16 + b, if b is less than 16.
  for (const Term& factor : shared_factors(rest, unit)) {
    if (analyzer_->bounds(Polynomial(factor)).min < 0) continue;
    if (const auto parts = split(rest, factor)) {
      return remainder(parts->quotient, divisor.divide(factor).quotient) * factor + parts->remainder;
    }
  }
  // x % 12 % 4 is x % 4.
  const Expr inner = rest.as_atom();
  if (inner && inner.is(Op::FloorMod) && Polynomial(inner.operand(1)).divide_exactly(divisor)) {
    return remainder(Polynomial(inner.operand(0)), divisor);
  }
  return atom(Op::FloorMod, rest, divisor);
}

Polynomial Simplifier::recombine(Polynomial sum) const {
  if (std::ranges::count_if(sum.terms(), has_division) < 2) return sum;
  for (const Term& term : sum.terms()) {
    for (const Expr& modulo : term.atoms) {
      if (!modulo.is(Op::FloorMod) || modulo->touches_data) continue;
      const Polynomial dividend(modulo.operand(0));
      const Polynomial divisor(modulo.operand(1));
      const Polynomial scale = Polynomial(term).divide({{modulo}, 1}).quotient;
      // x % d is x - x / d * d. That form is the better one where its division cancels.
      const Polynomial multiple = quotient(dividend, divisor) * divisor * scale;
      const bool cancels = std::ranges::any_of(multiple.terms(), [&](const Term& part) {
        return has_division(part) && part != term && std::ranges::count(sum.terms(), part) != 0;
      });
      if (!cancels) continue;
      const Polynomial candidate = sum - term + dividend * scale - multiple;
      const auto divisions = [](const Polynomial& value) {
        return std::ranges::count_if(value.terms(), has_division);
      };
      if (divisions(candidate) < divisions(sum) + divisions(dividend)) return recombine(candidate);
    }
  }
  return sum;
}

}  // namespace ingot::tir
