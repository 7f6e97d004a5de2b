#include "tir/schedule/primitives/loop_editing.h"

#include <algorithm>

#include "tir/schedule/analysis/space.h"
#include "tir/schedule/error.h"

namespace ingot::tir {

const For& serial_loop(const Stmt& statement) {
  const For& loop = *statement.as<For>();
  if (loop.kind == LoopKind::Serial) return loop;
  throw Refusal{statement, describe(statement) + " is already parallel, vectorized, unrolled or bound",
                "reshape loops first, and choose how they run afterwards"};
}

Stmt rebind(const Stmt& statement, const Substitution& values, Analyzer& analyzer) {
  const Analyzer::Scope scope(analyzer);
  const auto update = [&](const Expr& expr) {
    const Expr result = substitute(expr, values);
    return result.get() == expr.get() ? expr : tidy(result, analyzer);
  };
  Stmt result = map_children(statement, nullptr, update);
  // A block's body does not see the loops.
  if (statement.as<Block>()) return result;
  if (const auto* loop = result.as<For>(); loop && loop->extent.is_integer())
    analyzer.bind(loop->var, loop->extent);
  return map_children(result, [&](const Stmt& child) { return rebind(child, values, analyzer); });
}

void check_extent_is_known(const Stmt& statement) {
  if (!statement.as<For>()->extent->touches_data) return;
  throw Refusal{statement, fmt::format("the extent of {} is read from memory", describe(statement)),
                "name the extent with a let outside the loop"};
}

bool is_formula_of_sizes(const Expr& expr, const Function& function) {
  const auto is_size = [&](const Var& variable) { return std::ranges::count(function.sizes, variable) != 0; };
  return expr.type() == DType::I64 && !expr->touches_data && std::ranges::all_of(variables_of(expr), is_size);
}

}  // namespace ingot::tir
