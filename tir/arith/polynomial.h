#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "tir/ir/expr.h"

namespace ingot::tir {

/// The factors of a term, sorted by `compare`. Most terms have one, which takes no allocation.
class Atoms {
 public:
  Atoms() = default;
  Atoms(Expr atom) : only_(std::move(atom)) {}
  explicit Atoms(std::vector<Expr> atoms) {
    if (atoms.size() == 1) only_ = std::move(atoms.front());
    if (atoms.size() > 1) several_ = std::make_shared<const std::vector<Expr>>(std::move(atoms));
  }

  size_t size() const { return several_ ? several_->size() : only_ ? 1 : 0; }
  bool empty() const { return !only_ && !several_; }
  const Expr* begin() const { return several_ ? several_->data() : &only_; }
  const Expr* end() const { return begin() + size(); }
  const Expr& operator[](size_t index) const { return begin()[index]; }
  bool operator==(const Atoms& other) const { return std::ranges::equal(*this, other); }

 private:
  Expr only_;
  std::shared_ptr<const std::vector<Expr>> several_;
};

/// A sum of products of atoms with integer coefficients: the normal form of i64 arithmetic.
/// An atom is any expression but a constant, sum, difference, product or negation.
class Polynomial {
 public:
  struct Term {
    bool operator==(const Term&) const = default;

    /// Empty in the constant term.
    Atoms atoms;
    int64_t coefficient = 1;
  };

  /// Thrown when a coefficient leaves int64, or a product is too large to be worth expanding.
  struct TooLarge : Error {
    TooLarge() : Error("the arithmetic of an index or a size is too large to reason about") {}
  };

  Polynomial() = default;
  Polynomial(int64_t constant);
  Polynomial(Term term);
  /// Multiplies an expression out, without looking inside its atoms.
  explicit Polynomial(const Expr& expr);

  /// Sorted by their atoms, with the constant last. No coefficient is zero.
  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const;
  bool is_constant() const { return terms_.empty() || terms_.front().atoms.empty(); }
  bool is_zero() const { return terms_.empty(); }
  /// The atom, if the polynomial is just that; else null.
  Expr as_atom() const;
  Expr to_expr() const;

  bool operator==(const Polynomial&) const = default;
  friend Polynomial operator+(const Polynomial& left, const Polynomial& right);
  friend Polynomial operator-(const Polynomial& left, const Polynomial& right);
  friend Polynomial operator*(const Polynomial& left, const Polynomial& right);

  /// `*this + other * scale`
  Polynomial plus(const Polynomial& other, int64_t scale) const;

  struct Division;
  /// Takes out the terms that `divisor` divides: *this = quotient * divisor + remainder.
  Division divide(const Term& divisor) const;
  /// The quotient, if there is no remainder.
  std::optional<Polynomial> divide_exactly(const Polynomial& divisor) const;

 private:
  static Polynomial normalized(std::vector<Term> terms);

  std::vector<Term> terms_;
};

struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

/// The largest term with a positive coefficient that divides both.
Polynomial::Term common_factor(const Polynomial::Term& left, const Polynomial::Term& right);

/// `base + stride * variable`, where neither part uses the variable.
struct Linear {
  Expr base;
  Expr stride;
};
/// Matches an i64 expression, best simplified first, against that form.
std::optional<Linear> as_linear(const Expr& expr, const Expr& variable);

/// Division that rounds down, and its remainder. Both give zero for a divisor of zero.
int64_t floor_divide(int64_t dividend, int64_t divisor);
int64_t floor_modulo(int64_t dividend, int64_t divisor);

}  // namespace ingot::tir
