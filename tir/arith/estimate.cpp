#include "tir/arith/estimate.h"

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

int64_t evaluate_with(const Expr& extent, const std::function<int64_t(const Var&)>& guess) {
  if (extent.is_integer()) return extent.integer();
  Substitution guesses;
  for (const Var& variable : variables_of(extent))
    guesses[variable] = integer_constant(variable.dtype(), guess(variable));
  const Expr value = simplify(substitute(extent, guesses));
  return value.is_integer() ? std::clamp<int64_t>(value.integer(), 1, kLargestSize) : kTypicalSize;
}

}  // namespace

Var size_with_guess(std::string name, int64_t guess) {
  ExprNode node = *Var::size(std::move(name)).get();
  node.number = static_cast<double>(guess);
  return Var::from(Expr(std::make_shared<const ExprNode>(std::move(node))));
}

int64_t estimate(const Expr& extent) {
  return evaluate_with(extent, [](const Var& size) {
    return size->number > 0 ? static_cast<int64_t>(size->number) : kTypicalSize;
  });
}

int64_t estimate(const Expr& extent, int64_t guess) {
  return evaluate_with(extent, [guess](const Var&) { return guess; });
}

int64_t ample_estimate(const Expr& extent) {
  return extent.is_integer() ? extent.integer() : std::max(estimate(extent), kTypicalSize);
}

}  // namespace ingot::tir
