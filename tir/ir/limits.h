#pragma once

// How large a program may be. Each limit lies far above what real programs need, and keeps the recursion, the
// memory and the arithmetic of every pass within bounds. Those of expressions are in expr.h.

#include <optional>
#include <string>

#include "tir/ir/stmt.h"

namespace ingot::tir {

/// More than a model's tensors may have, since a kernel views some with their axes cut into parts.
inline constexpr size_t kMostDimensions = 128;
inline constexpr int kMostNestedLoops = 256;
inline constexpr int64_t kLargestProgram = 4'000'000;

/// The statements of a tree, and the nodes of their expressions.
int64_t count_nodes(const Stmt& statement);

/// Says which limit a program exceeds, if any.
std::optional<std::string> find_excess(const Function& function);

/// An extent, with a negative constant made the zero that it stands for.
inline Expr without_negative_constant(const Expr& extent) {
  return extent.is_integer() && extent.integer() < 0 ? Expr(0) : extent;
}

}  // namespace ingot::tir
