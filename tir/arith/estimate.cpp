#include "tir/arith/estimate.h"

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {

int64_t estimate(const Expr& extent) {
  if (extent.is_integer()) return extent.integer();
  // Sizes tend to be a small batch times a length or an area, so the more there are, the smaller each is.
  const size_t count = variables_of(extent).size();
  return estimate(extent, count == 1 ? 128 : count == 2 ? 32 : 16);
}

int64_t estimate(const Expr& extent, int64_t guess) {
  if (extent.is_integer()) return extent.integer();
  Substitution guesses;
  for (const Var& variable : variables_of(extent))
    guesses[variable] = integer_constant(variable.dtype(), guess);
  const Expr value = simplify(substitute(extent, guesses));
  return value.is_integer() ? std::max<int64_t>(value.integer(), 1) : guess;
}

}  // namespace ingot::tir
