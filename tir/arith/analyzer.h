#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tir/arith/polynomial.h"
#include "tir/ir/expr.h"

namespace ingot::tir {

/// Constant bounds, both included. The extreme values of int64 mean that there is no bound.
struct Bounds {
  static constexpr int64_t kNoMin = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoMax = std::numeric_limits<int64_t>::max();
  int64_t min = kNoMin;
  int64_t max = kNoMax;
};

/// Simplifies expressions and proves conditions, from the ranges of variables and from assumed facts.
///
/// Index arithmetic is taken never to overflow, and never to divide by a symbolic zero: what divides by an
/// extent runs only when that extent is positive. Arithmetic on loaded data keeps its exact meaning, and
/// floats are left alone apart from folding constants.
class Analyzer {
  /// Answers that hold until the next declaration. Unrolled code asks about the same atoms again and again.
  struct Memo;
  /// A copy of an analyzer is made to be told more, so it starts with no answers.
  struct Memos {
    Memos() = default;
    Memos(const Memos& /*other*/) {}
    Memos(Memos&&) = default;
    Memos& operator=(Memos other) {
      levels.swap(other.levels);
      return *this;
    }
    /// One for each declaration that a scope may go back to, and the last for now. Null until it is needed.
    std::vector<std::shared_ptr<Memo>> levels;
  };

 public:
  /// Declares that `variable` lies in [0, extent), which also makes the extent positive.
  void bind(const Var& variable, const Expr& extent);
  /// Declares that a condition holds. Parts that it cannot use are ignored.
  void assume(const Expr& condition);

  /// Forgets, when it ends, all that was declared during its life.
  class Scope {
   public:
    explicit Scope(Analyzer& analyzer);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Analyzer& analyzer_;
    size_t ranges_;
    size_t facts_;
    size_t conditions_;
    size_t memos_;
  };

  Expr simplify(const Expr& expr) const;
  std::vector<Expr> simplify(const std::vector<Expr>& exprs) const;
  /// False means "not known", never "known to be false".
  bool can_prove(const Expr& condition) const { return simplify(condition).is_integer(1); }
  bool can_prove_equal(const Expr& left, const Expr& right) const;
  /// The bounds of an i64 expression, which are tightest if it is simplified.
  Bounds bounds(const Expr& expr) const;

 private:
  friend class Counterexamples;
  friend class Prover;
  friend class Simplifier;

  struct Range {
    Expr variable;
    Polynomial extent;
    int64_t largest;
  };

  Memo& memo() const;
  const Range* range_of(const Expr& variable) const;
  Bounds atom_bounds(const Expr& atom) const;
  Bounds find_atom_bounds(const Expr& atom) const;
  Bounds bounds(const Polynomial& polynomial) const;

  std::vector<Range> ranges_;
  /// Each is known to be >= 0.
  std::vector<Polynomial> facts_;
  /// Other conditions that are known to hold.
  std::vector<Expr> conditions_;
  mutable Memos memos_;
};

/// Simplifies knowing only that sizes are not negative.
Expr simplify(const Expr& expr);
std::vector<Expr> simplify(const std::vector<Expr>& exprs);

}  // namespace ingot::tir
