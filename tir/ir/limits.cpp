#include "tir/ir/limits.h"

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

using Excess = std::optional<std::string>;

/// The value of an extent or a stride if that is a constant, and else one. A double cannot overflow.
double constant_part(const Expr& expr) {
  const Expr value = expr.is_integer() || !variables_of(expr).empty() ? expr : simplify(expr);
  return value.is_integer() ? static_cast<double>(value.integer()) : 1;
}

Excess excess_of(const Buffer& buffer) {
  if (buffer.rank() > kMostDimensions)
    return fmt::format("\"{}\" has more than {} dimensions", buffer->name, kMostDimensions);
  double elements = 1;
  for (size_t i = buffer.rank(); i-- > 0;) {
    const double extent = constant_part(buffer->shape[i]);
    const double stride = i < buffer->strides.size() ? constant_part(buffer->strides[i]) : 1;
    if (extent < 0 || stride < 0)
      return fmt::format("an extent or a stride of \"{}\" is negative", buffer->name);
    for (const StrideAlignment& alignment : buffer->alignments) {
      if (alignment.dimension == i) elements += static_cast<double>(alignment.factor);
    }
    elements = std::max(elements, stride) * std::max(extent, 1.0);
  }
  if (elements > static_cast<double>(kLargestSize))
    return fmt::format("\"{}\" takes more than {} elements", buffer->name, kLargestSize);
  return std::nullopt;
}

/// `loops` is how many lie around the statement.
Excess excess_of(const Stmt& statement, int loops) {
  if (const auto* loop = statement.as<For>()) {
    if (++loops > kMostNestedLoops) return fmt::format("more than {} loops are nested", kMostNestedLoops);
    if (constant_part(loop->extent) > static_cast<double>(kLargestSize))
      return fmt::format("loop \"{}\" has more than {} iterations", loop->var.name(), kLargestSize);
  }
  Excess excess = statement.as<Allocate>() ? excess_of(statement.as<Allocate>()->buffer) : Excess();
  for_each_child(statement, [&](const Stmt& child) {
    if (!excess) excess = excess_of(child, loops);
  });
  return excess;
}

}  // namespace

int64_t count_nodes(const Stmt& statement) {
  int64_t nodes = statement ? 1 : 0;
  const auto add = [&](int64_t more) { nodes = std::min(nodes + more, kLargestSize); };
  for_each_child(
      statement, [&](const Stmt& child) { add(count_nodes(child)); },
      [&](const Expr& expr) { add(expr->nodes); });
  return nodes;
}

std::optional<std::string> find_excess(const Function& function) {
  if (count_nodes(function.body) > kLargestProgram)
    return fmt::format("the program has more than {} operations", kLargestProgram);
  for (const auto* buffers : {&function.parameters, &function.temporaries}) {
    for (const Buffer& buffer : *buffers) {
      if (Excess excess = excess_of(buffer)) return excess;
    }
  }
  return excess_of(function.body, 0);
}

}  // namespace ingot::tir
