#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

class DivisionSimplifier {
 public:
  Stmt run(const Stmt& statement) {
    const Stmt result = map_children(statement, nullptr, [&](const Expr& expr) { return run(expr); });
    const Analyzer::Scope scope(analyzer_);
    if (const auto* loop = statement.as<For>()) analyzer_.bind(loop->var, loop->extent);
    return map_children(result, [&](const Stmt& child) { return run(child); });
  }

 private:
  Expr run(const Expr& expr) const {
    Expr result = map_operands(expr, [&](const Expr& operand) { return run(operand); });
    if ((!expr.is(Op::FloorDiv) && !expr.is(Op::FloorMod)) || expr.dtype() != DType::I64 ||
        expr->touches_data || !is_non_negative(expr.operand(0)) || !is_non_negative(expr.operand(1))) {
      return result;
    }
    return cast(DType::I64,
                apply(expr.op(), {cast(DType::U64, result.operand(0)), cast(DType::U64, result.operand(1))}));
  }

  bool is_non_negative(const Expr& expr) const {
    if (expr.lanes() == 1) return analyzer_.can_prove(expr >= 0);
    const bool keeps_sign = expr.is(Op::Ramp) || expr.is(Op::Broadcast) || expr.is(Op::Add) ||
                            expr.is(Op::Mul) || expr.is(Op::FloorDiv) || expr.is(Op::FloorMod);
    return keeps_sign && is_non_negative(expr.operands().front()) && is_non_negative(expr.operands().back());
  }

  Analyzer analyzer_;
};

}  // namespace

Function simplify_divisions(const Function& function) {
  return with_body(function, DivisionSimplifier().run(function.body));
}

}  // namespace ingot::tir
