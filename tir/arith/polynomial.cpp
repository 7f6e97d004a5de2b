#include "tir/arith/polynomial.h"

#include <algorithm>
#include <numeric>

#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

constexpr size_t kMostTerms = 256;
/// Multiplying out repeats atoms, and those may hold products that were multiplied out in turn.
constexpr int64_t kMostProductNodes = kMostNodes / 10;

// The smallest int64 is refused too, so that every coefficient can be negated.
int64_t narrowed(__int128 value) {
  if (value <= INT64_MIN || value > INT64_MAX) throw Polynomial::TooLarge();
  return static_cast<int64_t>(value);
}

bool precedes(const Expr& left, const Expr& right) { return compare(left, right) < 0; }

/// Higher degrees first. Multiplying two terms by a third keeps this order, which long division relies on.
int compare_terms(const Polynomial::Term& left, const Polynomial::Term& right) {
  const size_t degree = left.atoms.size();
  int order = static_cast<int>(right.atoms.size()) - static_cast<int>(degree);
  for (size_t i = 0; order == 0 && i < degree; ++i) order = compare(left.atoms[i], right.atoms[i]);
  return order;
}

Atoms product_of(const Atoms& left, const Atoms& right) {
  if (left.empty() || right.empty()) return left.empty() ? right : left;
  std::vector<Expr> atoms(left.size() + right.size());
  std::ranges::merge(left, right, atoms.begin(), precedes);
  return Atoms(std::move(atoms));
}

std::optional<Polynomial::Term> divide_term(const Polynomial::Term& term, const Polynomial::Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0 ||
      !std::ranges::includes(term.atoms, divisor.atoms, precedes)) {
    return std::nullopt;
  }
  const int64_t coefficient = term.coefficient / divisor.coefficient;
  if (divisor.atoms.empty()) return Polynomial::Term{term.atoms, coefficient};
  std::vector<Expr> atoms;
  std::ranges::set_difference(term.atoms, divisor.atoms, std::back_inserter(atoms), precedes);
  return Polynomial::Term{Atoms(std::move(atoms)), coefficient};
}

Expr term_to_expr(const Atoms& atoms, int64_t coefficient) {
  if (atoms.empty()) return coefficient;
  return coefficient == 1 ? product(atoms) : product(atoms) * coefficient;
}

}  // namespace

Polynomial::Polynomial(int64_t constant) : Polynomial(Term{{}, constant}) {}

Polynomial::Polynomial(Term term) {
  if (narrowed(term.coefficient) != 0) terms_.push_back(std::move(term));
}

Polynomial::Polynomial(const Expr& expr) {
  const auto operand = [&](size_t index) { return Polynomial(expr.operand(index)); };
  switch (expr.op()) {
    case Op::Integer: *this = Polynomial(expr.integer()); break;
    case Op::Add: *this = operand(0) + operand(1); break;
    case Op::Sub: *this = operand(0) - operand(1); break;
    case Op::Mul: *this = operand(0) * operand(1); break;
    case Op::Neg: *this = Polynomial() - operand(0); break;
    default: terms_.push_back({{expr}, 1});
  }
}

Polynomial Polynomial::normalized(std::vector<Term> terms) {
  std::ranges::sort(terms,
                    [](const Term& left, const Term& right) { return compare_terms(left, right) < 0; });
  Polynomial result;
  result.terms_.reserve(terms.size());
  for (Term& term : terms) {
    if (result.terms_.empty() || result.terms_.back().atoms != term.atoms) {
      result.terms_.push_back(std::move(term));
      continue;
    }
    int64_t& sum = result.terms_.back().coefficient;
    sum = narrowed(static_cast<__int128>(sum) + term.coefficient);
    if (sum == 0) result.terms_.pop_back();
  }
  return result;
}

int64_t Polynomial::constant() const {
  return !terms_.empty() && terms_.back().atoms.empty() ? terms_.back().coefficient : 0;
}

Expr Polynomial::as_atom() const {
  const bool is_atom = terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].atoms.size() == 1;
  return is_atom ? terms_[0].atoms[0] : Expr();
}

Expr Polynomial::to_expr() const {
  // What is added comes before what is subtracted, and large strides first, as a person would write an index.
  std::vector<const Term*> order;
  order.reserve(terms_.size());
  for (const Term& term : terms_) order.push_back(&term);
  std::ranges::sort(order, {}, [](const Term* term) {
    return std::tuple(term->coefficient < 0, -static_cast<int64_t>(term->atoms.size()),
                      -std::abs(term->coefficient), term);
  });
  Expr sum;
  for (const Term* term : order) {
    if (!sum) {
      sum = term_to_expr(term->atoms, term->coefficient);
    } else {
      const Expr magnitude = term_to_expr(term->atoms, std::abs(term->coefficient));
      sum = term->coefficient > 0 ? sum + magnitude : sum - magnitude;
    }
  }
  return sum ? sum : Expr(0);
}

Polynomial Polynomial::plus(const Polynomial& other, int64_t scale) const {
  Polynomial sum;
  sum.terms_.reserve(terms_.size() + other.terms_.size());
  auto own = terms_.begin();
  for (const Term& term : other.terms_) {
    int order = 1;
    while (own != terms_.end() && (order = compare_terms(*own, term)) < 0) sum.terms_.push_back(*own++);
    const int64_t before = order == 0 ? (own++)->coefficient : 0;
    if (const int64_t coefficient = narrowed(static_cast<__int128>(term.coefficient) * scale + before))
      sum.terms_.push_back({term.atoms, coefficient});
  }
  sum.terms_.insert(sum.terms_.end(), own, terms_.end());
  return sum;
}

Polynomial operator+(const Polynomial& left, const Polynomial& right) { return left.plus(right, 1); }

Polynomial operator-(const Polynomial& left, const Polynomial& right) { return left.plus(right, -1); }

Polynomial operator*(const Polynomial& left, const Polynomial& right) {
  if (left.terms_.size() * right.terms_.size() > kMostTerms) throw Polynomial::TooLarge();
  if (right.is_constant()) return Polynomial().plus(left, right.constant());
  if (left.is_constant()) return Polynomial().plus(right, left.constant());
  std::vector<Polynomial::Term> terms;
  terms.reserve(left.terms_.size() * right.terms_.size());
  int64_t nodes = 0;
  for (const Polynomial::Term& first : left.terms_) {
    for (const Polynomial::Term& second : right.terms_) {
      terms.push_back({product_of(first.atoms, second.atoms),
                       narrowed(static_cast<__int128>(first.coefficient) * second.coefficient)});
      for (const Expr& atom : terms.back().atoms) nodes += atom->nodes;
      if (nodes > kMostProductNodes) throw Polynomial::TooLarge();
    }
  }
  // Multiplying by one term keeps the order.
  if (left.terms_.size() > 1 && right.terms_.size() > 1) return Polynomial::normalized(std::move(terms));
  Polynomial product;
  product.terms_ = std::move(terms);
  return product;
}

Polynomial::Division Polynomial::divide(const Term& divisor) const {
  Division division;
  for (const Term& term : terms_) {
    if (std::optional<Term> quotient = divide_term(term, divisor)) {
      division.quotient.terms_.push_back(std::move(*quotient));
    } else {
      division.remainder.terms_.push_back(term);
    }
  }
  return division;
}

std::optional<Polynomial> Polynomial::divide_exactly(const Polynomial& divisor) const {
  if (divisor.is_zero()) return std::nullopt;
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.is_zero();) {
    const std::optional<Term> step = divide_term(rest.terms_.front(), divisor.terms_.front());
    // Dividing a high power by a sum goes through countless terms before it fails.
    if (!step || quotient.terms_.size() > kMostTerms) return std::nullopt;
    quotient = quotient + *step;
    rest = rest - divisor * *step;
  }
  return quotient;
}

Polynomial::Term common_factor(const Polynomial::Term& left, const Polynomial::Term& right) {
  std::vector<Expr> atoms;
  std::ranges::set_intersection(left.atoms, right.atoms, std::back_inserter(atoms), precedes);
  return {Atoms(std::move(atoms)), std::gcd(left.coefficient, right.coefficient)};
}

std::optional<Linear> as_linear(const Expr& expr, const Expr& variable) {
  if (!uses(expr, variable)) return Linear{expr, 0};
  try {
    const auto [stride, base] = Polynomial(expr).divide({{variable}, 1});
    Linear linear{base.to_expr(), stride.to_expr()};
    if (uses(linear.base, variable) || uses(linear.stride, variable)) return std::nullopt;
    return linear;
  } catch (const Polynomial::TooLarge&) {
    return std::nullopt;
  }
}

int64_t floor_divide(int64_t dividend, int64_t divisor) {
  if (divisor == 0) return 0;
  if (divisor == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(dividend));
  const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return dividend / divisor - (rounded_up ? 1 : 0);
}

int64_t floor_modulo(int64_t dividend, int64_t divisor) {
  if (divisor == 0 || divisor == -1) return 0;
  const int64_t remainder = dividend % divisor;
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

}  // namespace ingot::tir
