// What the analyzer knows, and the constant bounds that follow from it.

#include "tir/arith/analyzer.h"

#include <algorithm>
#include <utility>

#include "tir/arith/memo.h"

namespace ingot::tir {
namespace {

using Wide = __int128;

/// A bound that has left int64 says nothing, or on its other side says less than it could.
Bounds saturated(Wide min, Wide max) {
  return {static_cast<int64_t>(std::clamp<Wide>(min, Bounds::kNoMin, Bounds::kNoMax - 1)),
          static_cast<int64_t>(std::clamp<Wide>(max, Bounds::kNoMin + 1, Bounds::kNoMax))};
}

Bounds add(Bounds left, Bounds right) {
  Bounds sum = saturated(Wide{left.min} + right.min, Wide{left.max} + right.max);
  if (left.min == Bounds::kNoMin || right.min == Bounds::kNoMin) sum.min = Bounds::kNoMin;
  if (left.max == Bounds::kNoMax || right.max == Bounds::kNoMax) sum.max = Bounds::kNoMax;
  return sum;
}

Bounds multiply(Bounds left, Bounds right) {
  // One past int64, so that a missing bound is still missing after a change of sign.
  const auto top = [](Bounds bounds) { return Wide{bounds.max} + (bounds.max == Bounds::kNoMax ? 1 : 0); };
  const auto [min, max] = std::minmax(
      {Wide{left.min} * right.min, left.min * top(right), top(left) * right.min, top(left) * top(right)});
  return saturated(min, max);
}

Bounds quotient_bounds(Bounds dividend, Bounds divisor) {
  if (divisor.min < 0) return {};
  const int64_t least = std::max<int64_t>(divisor.min, 1);
  const int64_t most = std::max<int64_t>(divisor.max, 1);
  Bounds result;
  if (dividend.min != Bounds::kNoMin)
    result.min = floor_divide(dividend.min, dividend.min < 0 ? least : most);
  if (dividend.max != Bounds::kNoMax)
    result.max = floor_divide(dividend.max, dividend.max < 0 ? most : least);
  if (divisor.min == 0) result = {std::min<int64_t>(result.min, 0), std::max<int64_t>(result.max, 0)};
  return result;
}

Bounds remainder_bounds(Bounds dividend, Bounds divisor) {
  if (divisor.min < 0) return {};
  const int64_t most = divisor.max == Bounds::kNoMax ? divisor.max : std::max<int64_t>(divisor.max - 1, 0);
  return {0, dividend.min >= 0 ? std::min(most, dividend.max) : most};
}

bool is_index(const Expr& expr) { return expr.type() == Type(DType::I64) && !expr->touches_data; }

/// The first term that is a multiple of a minimum or maximum which, to bound the polynomial from above, needs
/// both of its operands tried; failing that, one for which either will do.
const Polynomial::Term* term_to_split(const Polynomial& polynomial, bool& needs_both) {
  const Polynomial::Term* found = nullptr;
  for (const Polynomial::Term& term : polynomial.terms()) {
    if (term.atoms.size() != 1 || !(term.atoms[0].is(Op::Min) || term.atoms[0].is(Op::Max))) continue;
    found = &term;
    needs_both = term.atoms[0].is(Op::Max) == (term.coefficient > 0);
    if (needs_both) break;
  }
  return found;
}

}  // namespace

Analyzer::Scope::Scope(Analyzer& analyzer)
    : analyzer_(analyzer),
      ranges_(analyzer.ranges_.size()),
      facts_(analyzer.facts_.size()),
      conditions_(analyzer.conditions_.size()),
      memos_(std::max<size_t>(analyzer.memos_.levels.size(), 1)) {}

Analyzer::Scope::~Scope() {
  analyzer_.ranges_.resize(ranges_);
  analyzer_.facts_.resize(facts_);
  analyzer_.conditions_.resize(conditions_);
  if (analyzer_.memos_.levels.size() > memos_) analyzer_.memos_.levels.resize(memos_);
}

Analyzer::Memo& Analyzer::memo() const {
  if (memos_.levels.empty()) memos_.levels.emplace_back();
  if (!memos_.levels.back()) memos_.levels.back() = std::make_shared<Memo>();
  return *memos_.levels.back();
}

void Analyzer::bind(const Var& variable, const Expr& extent) {
  // An extent read from memory may have changed by the time the variable is used.
  Polynomial size(Expr(Var("unknown")));
  try {
    if (is_index(extent)) size = Polynomial(simplify(extent));
  } catch (const Polynomial::TooLarge&) {  // Then the extent stays unknown.
  }
  const int64_t most = bounds(size).max;
  ranges_.push_back({variable, size, most == Bounds::kNoMax ? most : std::max<int64_t>(most, 1) - 1});
  if (size.terms().size() == 1 && size.terms()[0].coefficient > 0) {
    for (const Expr& factor : size.terms()[0].atoms) {
      if (atom_bounds(factor).min == 0) facts_.push_back(Polynomial(factor) - 1);
    }
  }
  memos_.levels.resize(std::max<size_t>(memos_.levels.size(), 1) + 1);
}

void Analyzer::assume(const Expr& condition) {
  if (condition.lanes() != 1) return;
  const std::vector<Expr> parts = conjuncts(simplify(condition));
  memos_.levels.resize(std::max<size_t>(memos_.levels.size(), 1) + 1);
  for (const Expr& part : parts) {
    if (part->touches_data || part.is_integer()) continue;
    conditions_.push_back(part);
    if (!part.is(Op::Less) && !part.is(Op::LessEqual) && !part.is(Op::Equal)) continue;
    if (!is_index(part.operand(0))) continue;
    try {
      const Polynomial gap = Polynomial(part.operand(1)) - Polynomial(part.operand(0));
      facts_.push_back(part.is(Op::Less) ? gap - 1 : gap);
      if (part.is(Op::Equal)) facts_.push_back(Polynomial() - gap);
    } catch (const Polynomial::TooLarge&) {  // Then only the very same condition is recognised.
    }
  }
}

bool Analyzer::can_prove_equal(const Expr& left, const Expr& right) const {
  return left == right || (left.type() == right.type() && can_prove(equal(left, right)));
}

const Analyzer::Range* Analyzer::range_of(const Expr& variable) const {
  for (size_t i = ranges_.size(); i-- > 0;) {
    if (ranges_[i].variable == variable) return &ranges_[i];
  }
  return nullptr;
}

Bounds Analyzer::atom_bounds(const Expr& atom) const {
  auto& answers = memo().bounds;
  if (const auto known = answers.find(atom); known != answers.end()) return known->second;
  const Bounds found = find_atom_bounds(atom);
  return answers[atom] = found;
}

Bounds Analyzer::find_atom_bounds(const Expr& atom) const {
  const auto operand = [&](size_t index) { return bounds(atom.operand(index)); };
  Bounds result;
  switch (atom.op()) {
    case Op::Variable:
      if (atom->is_size) result = {0, kLargestSize};
      if (const Range* range = range_of(atom)) result = {0, range->largest};
      break;
    case Op::FloorDiv: result = quotient_bounds(operand(0), operand(1)); break;
    case Op::FloorMod: result = remainder_bounds(operand(0), operand(1)); break;
    case Op::Div:
    case Op::Rem:
      if (const Bounds dividend = operand(0); dividend.min >= 0) {
        result = (atom.is(Op::Div) ? quotient_bounds : remainder_bounds)(dividend, operand(1));
      }
      break;
    case Op::Min:
    case Op::Max:
    case Op::Select:
    case Op::IfElse: {
      const Bounds first = operand(atom.operands().size() - 2);
      const Bounds second = operand(atom.operands().size() - 1);
      result = {atom.is(Op::Max) ? std::max(first.min, second.min) : std::min(first.min, second.min),
                atom.is(Op::Min) ? std::min(first.max, second.max) : std::max(first.max, second.max)};
      break;
    }
    case Op::CheckedIndex: result.min = 0; break;
    case Op::Abs:
      if (!atom->touches_data) result.min = 0;
      break;
    case Op::Cast:
      if (const DType from = atom.operand(0).dtype();
          !runtime::is_float(from) && runtime::size_of(from) < 8) {
        result = {lowest(from).integer(), highest(from).integer()};
      }
      break;
    default: break;
  }
  for (const Polynomial& fact : facts_) {
    const auto& terms = fact.terms();
    if (terms.size() != (fact.constant() == 0 ? 1 : 2) || terms[0].atoms.size() != 1 ||
        terms[0].atoms[0] != atom) {
      continue;
    }
    const int64_t scale = terms[0].coefficient;
    if (scale > 0) result.min = std::max(result.min, -floor_divide(fact.constant(), scale));
    if (scale < 0) result.max = std::min(result.max, floor_divide(fact.constant(), -scale));
  }
  return result;
}

Bounds Analyzer::bounds(const Polynomial& polynomial) const {
  Bounds sum{0, 0};
  for (const Polynomial::Term& term : polynomial.terms()) {
    Bounds value = saturated(term.coefficient, term.coefficient);
    for (const Expr& atom : term.atoms) value = multiply(value, atom_bounds(atom));
    sum = add(sum, value);
  }
  return sum;
}

Bounds Analyzer::bounds(const Expr& expr) const {
  if (expr.type() != Type(DType::I64)) return {};
  if (expr.is_integer()) return saturated(expr.integer(), expr.integer());
  // Trying the operands of a minimum one by one shows that min(x + 5, n) - min(x, n) is at most 5.
  const auto largest = [&](const auto& self, const Polynomial& polynomial, int splits) -> int64_t {
    const int64_t plain = bounds(polynomial).max;
    bool needs_both = false;
    const Polynomial::Term* term = term_to_split(polynomial, needs_both);
    if (term == nullptr || splits == 0 || polynomial.terms().size() == 1) return plain;
    const auto with = [&](const Expr& operand) {
      return self(self, polynomial - *term + Polynomial(operand) * term->coefficient, splits - 1);
    };
    const int64_t first = with(term->atoms[0].operand(0));
    const int64_t second = with(term->atoms[0].operand(1));
    return std::min(plain, needs_both ? std::max(first, second) : std::min(first, second));
  };
  try {
    const Polynomial polynomial(expr);
    if (expr->touches_data && !polynomial.as_atom()) {
      // A loaded value may be anything. Arithmetic that can wrap past one end comes back in at the other.
      const Bounds plain = bounds(polynomial);
      return plain.min == Bounds::kNoMin || plain.max == Bounds::kNoMax ? Bounds{} : plain;
    }
    bool needs_both = false;
    if (term_to_split(polynomial, needs_both) == nullptr) return bounds(polynomial);
    constexpr int kSplits = 3;
    const int64_t negated = largest(largest, Polynomial() - polynomial, kSplits);
    return {negated == Bounds::kNoMax ? Bounds::kNoMin : -negated, largest(largest, polynomial, kSplits)};
  } catch (const Polynomial::TooLarge&) {
    return {};
  }
}

}  // namespace ingot::tir
