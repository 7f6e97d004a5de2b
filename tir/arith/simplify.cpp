// Simplification of expressions of any type: constants, logic, choices and comparisons.

#include <algorithm>

#include "tir/arith/memo.h"
#include "tir/arith/simplifier.h"
#include "tir/ir/scalar.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

/// Several rules simplify a part twice, which takes exponential time where they nest. So the outermost call
/// gets a number of steps, shared with the analyzers that it makes, and what is left after those stays as it
/// is.
class Effort {
 public:
  explicit Effort(const Expr& expr) {
    constexpr int64_t kSpareSteps = 20'000;
    constexpr int64_t kStepsPerNode = 32;
    if (depth_++ == 0) steps_left_ = kSpareSteps + kStepsPerNode * std::min(expr->nodes, kMostNodes);
  }
  Effort(const Effort&) = delete;
  Effort& operator=(const Effort&) = delete;
  ~Effort() { --depth_; }

  static bool take_step() { return --steps_left_ >= 0; }

 private:
  static inline thread_local int depth_ = 0;
  static inline thread_local int64_t steps_left_ = 0;
};

bool is_constant(const Expr& expr) { return expr.is(Op::Integer) || expr.is(Op::Float); }
bool is_one(const Expr& expr) { return expr.is_integer(1) || (expr.is(Op::Float) && expr->number == 1); }
bool is_comparison(const Expr& expr) { return expr.op() >= Op::Equal && expr.op() <= Op::LessEqual; }

Expr fold(const Expr& expr) {
  const bool has_meaning =
      (expr.op() >= Op::Cast && expr.op() <= Op::Select) || (expr.op() >= Op::Exp && expr.op() <= Op::Round);
  if (!has_meaning || !std::ranges::all_of(expr.operands(), is_constant)) return {};
  std::vector<Scalar> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(scalar_of(operand));
  return constant(evaluate(expr.op(), expr.dtype(), operands));
}

/// The opposite of an integer comparison. Floats have none, because of NaN.
Expr opposite(const Expr& comparison) {
  const Expr& left = comparison.operand(0);
  const Expr& right = comparison.operand(1);
  switch (comparison.op()) {
    case Op::Equal: return not_equal(left, right);
    case Op::NotEqual: return equal(left, right);
    case Op::Less: return right <= left;
    default: return right < left;
  }
}

Expr simplify_logic(const Expr& expr) {
  const int64_t neutral = expr.is(Op::And) ? 1 : 0;
  const Expr& left = expr.operand(0);
  const Expr& right = expr.operand(1);
  if (left.is_integer()) return left.integer() == neutral ? right : left;
  if (right.is_integer()) return right.integer() == neutral ? left : right;
  const bool is_repeated =
      left == right || (expr.is(Op::And) && std::ranges::count(conjuncts(left), right) != 0);
  return is_repeated ? left : expr;
}

/// Identities that hold for every value, NaN and signed zeros included.
Expr apply_identities(const Expr& expr) {
  switch (expr.op()) {
    case Op::Add:
      if (expr.operand(0).is_integer(0)) return expr.operand(1);
      [[fallthrough]];
    case Op::Sub: return expr.operand(1).is_integer(0) ? expr.operand(0) : expr;
    case Op::Mul:
      if (is_one(expr.operand(0))) return expr.operand(1);
      [[fallthrough]];
    case Op::Div: return is_one(expr.operand(1)) ? expr.operand(0) : expr;
    case Op::And:
    case Op::Or: return expr.type() == Type(DType::Bool) ? simplify_logic(expr) : expr;
    case Op::Not: return expr.operand(0).is(Op::Not) ? expr.operand(0).operand(0) : expr;
    default: return expr;
  }
}

/// The terms of one sign, as a positive sum.
Polynomial side_of(const Polynomial& polynomial, int sign) {
  Polynomial side;
  for (const Polynomial::Term& term : polynomial.terms()) {
    if (!term.atoms.empty() && (term.coefficient > 0) == (sign > 0)) side = side + Polynomial(term) * sign;
  }
  return side;
}

}  // namespace

Expr Simplifier::simplify(const Expr& expr) {
  if (is_constant(expr) || !Effort::take_step()) return expr;
  const bool is_index = expr.type() == Type(DType::I64);
  const bool compares_indices =
      is_comparison(expr) && expr.operand(0).type() == Type(DType::I64) && !expr->touches_data;
  if (!is_index && !compares_indices) return simplify_node(expr);
  auto& answers = analyzer_->memo().simplified;
  if (const auto known = answers.find(expr); known != answers.end())
    return known->second == expr ? expr : known->second;
  try {
    const Expr result = is_index ? index(expr).to_expr() : simplify_comparison(expr);
    return answers[expr] = result == expr ? expr : result;
  } catch (const Polynomial::TooLarge&) {
    return simplify_node(expr);
  }
}

Expr Simplifier::simplify_node(const Expr& expr) {
  if (expr.is(Op::Select) || expr.is(Op::IfElse)) return simplify_choice(expr);
  const Expr node = map_operands(expr, [&](const Expr& operand) { return simplify(operand); });
  if (Expr folded = fold(node)) return folded;
  if (node.is(Op::Not) && is_comparison(node.operand(0)) &&
      !runtime::is_float(node.operand(0).operand(0).dtype())) {
    return simplify(opposite(node.operand(0)));
  }
  if (node.is(Op::CheckedIndex) && !node.operand(0)->touches_data &&
      simplify((node.operand(0) >= 0) & (node.operand(0) < node.operand(1))).is_integer(1)) {
    return node.operand(0);
  }
  if ((node.is(Op::Min) || node.is(Op::Max)) && node.type() == Type(DType::I64) && !node->touches_data) {
    // Reached with constants too large for a polynomial, such as the end of an open slice.
    const Bounds left = analyzer_->bounds(node.operand(0));
    const Bounds right = analyzer_->bounds(node.operand(1));
    if (node.operand(0).is_integer(Bounds::kNoMin)) return node.operand(node.is(Op::Max));
    if (node.operand(1).is_integer(Bounds::kNoMin)) return node.operand(node.is(Op::Min));
    if (left.max <= right.min) return node.operand(node.is(Op::Max));
    if (right.max <= left.min) return node.operand(node.is(Op::Min));
  }
  if (std::ranges::count(analyzer_->conditions_, node) != 0) return boolean(true);
  return apply_identities(node);
}

Expr Simplifier::simplify_assuming(const Expr& expr, const Expr& condition) const {
  if (is_constant(expr)) return expr;
  Analyzer informed = *analyzer_;
  informed.assume(condition);
  return informed.simplify(expr);
}

Expr Simplifier::simplify_choice(const Expr& expr) {
  const Expr condition = simplify(expr.operand(0));
  if (condition.is_integer()) return simplify(expr.operand(condition.integer() != 0 ? 1 : 2));
  // Both sides of a Select are evaluated, so only an IfElse may count on its condition within them.
  const bool is_lazy = expr.is(Op::IfElse) && !condition->touches_data;
  const Expr then = is_lazy ? simplify_assuming(expr.operand(1), condition) : simplify(expr.operand(1));
  const Expr otherwise = is_lazy ? simplify_assuming(expr.operand(2), ~condition) : simplify(expr.operand(2));
  if (then == otherwise && !is_lazy) return then;
  return apply(expr.op(), {condition, then, otherwise});
}

Expr Simplifier::simplify_comparison(const Expr& expr) {
  const Polynomial gap = recombine(index(expr.operand(1)) - index(expr.operand(0)));
  if (expr.is(Op::Less)) return at_least_zero(gap - 1);
  if (expr.is(Op::LessEqual)) return at_least_zero(gap);

  const bool wants_equal = expr.is(Op::Equal);
  const Polynomial negated = Polynomial() - gap;
  if (is_non_negative(gap - 1) || is_non_negative(negated - 1)) return boolean(!wants_equal);
  if (is_non_negative(gap) && is_non_negative(negated)) return boolean(wants_equal);
  const Polynomial& leading = gap.terms().front().coefficient > 0 ? gap : negated;
  const Expr left = side_of(leading, 1).to_expr();
  const Expr right = (side_of(leading, -1) - leading.constant()).to_expr();
  if (std::ranges::count(analyzer_->conditions_, not_equal(left, right)) != 0) return boolean(!wants_equal);
  return apply(expr.op(), {left, right});
}

Expr Simplifier::at_least_zero(Polynomial gap) const {
  if (is_non_negative(gap)) return boolean(true);
  if (is_non_negative(Polynomial(-1) - gap)) return boolean(false);
  // 16 * a + b < 32 is a < 2, if b is less than 16. This is how a mask becomes a branch around a whole
  // vector.
  for (const Polynomial::Term& term : gap.terms()) {
    if (term.atoms.empty() || std::abs(term.coefficient) == 1) continue;
    const auto parts = split(gap, {{}, std::abs(term.coefficient)});
    if (parts && analyzer_->bounds(parts->remainder).max < std::abs(term.coefficient)) {
      return at_least_zero(parts->quotient);
    }
  }
  const Polynomial smaller = side_of(gap, -1);
  const Polynomial larger = side_of(gap, 1);
  if (smaller.is_zero()) return Expr(-gap.constant()) <= larger.to_expr();
  if (larger.is_zero() || gap.constant() >= -1)
    return smaller.to_expr() < (larger + gap.constant() + 1).to_expr();
  return (smaller - gap.constant() - 1).to_expr() < larger.to_expr();
}

Expr Analyzer::simplify(const Expr& expr) const {
  const Effort effort(expr);
  return Simplifier(*this).simplify(expr);
}

std::vector<Expr> Analyzer::simplify(const std::vector<Expr>& exprs) const {
  std::vector<Expr> result;
  result.reserve(exprs.size());
  for (const Expr& expr : exprs) result.push_back(simplify(expr));
  return result;
}

Expr simplify(const Expr& expr) { return expr.operands().empty() ? expr : Analyzer().simplify(expr); }
std::vector<Expr> simplify(const std::vector<Expr>& exprs) { return Analyzer().simplify(exprs); }

}  // namespace ingot::tir
