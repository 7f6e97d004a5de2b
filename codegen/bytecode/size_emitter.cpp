#include "codegen/bytecode/size_emitter.h"

#include <algorithm>

#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;

std::optional<vm::IntegerOp> instruction_for(Op op) {
  switch (op) {
    case Op::Add: return vm::IntegerOp::Add;
    case Op::Sub: return vm::IntegerOp::Sub;
    case Op::Mul: return vm::IntegerOp::Mul;
    case Op::FloorDiv: return vm::IntegerOp::FloorDiv;
    case Op::FloorMod: return vm::IntegerOp::FloorMod;
    case Op::Min: return vm::IntegerOp::Min;
    case Op::Max: return vm::IntegerOp::Max;
    case Op::Equal: return vm::IntegerOp::Eq;
    case Op::Less: return vm::IntegerOp::Lt;
    case Op::And: return vm::IntegerOp::And;
    case Op::Or: return vm::IntegerOp::Or;
    case Op::Xor: return vm::IntegerOp::Xor;
    default: return std::nullopt;
  }
}

/// The same value from operations that the VM has.
Expr composed(const Expr& expr) {
  const Expr& a = expr.operands().front();
  const Expr& b = expr.operands().back();
  const auto magnitude = [](const Expr& value) { return tir::apply(Op::Abs, {value}); };
  switch (expr.op()) {
    case Op::Cast: return expr.dtype() == DType::Bool ? tir::not_equal(a, 0) : a;
    case Op::Neg: return 0 - a;
    case Op::Abs: return tir::maximum(a, -a);
    case Op::Not: return expr.dtype() == DType::Bool ? tir::equal(a, tir::boolean(false)) : -1 - a;
    case Op::NotEqual: return ~tir::equal(a, b);
    case Op::LessEqual: return ~(b < a);
    case Op::Div:
      return tir::floor_div(magnitude(a), magnitude(b)) * tir::select(tir::equal(a < 0, b < 0), 1, -1);
    case Op::Rem: return tir::floor_mod(magnitude(a), magnitude(b)) * tir::select(a < 0, -1, 1);
    default: INGOT_BUG("the VM cannot compute {}", tir::to_string(expr));
  }
}

}  // namespace

void SizeEmitter::bind(const Expr& variable, vm::IntegerRegister value) {
  const bool is_new = registers_.try_emplace(variable, value).second;
  INGOT_ASSERT(is_new, "{} is bound twice", tir::to_string(variable));
  history_.push_back(variable);
}

void SizeEmitter::forget_since(size_t mark) {
  for (; history_.size() > mark; history_.pop_back()) registers_.erase(history_.back());
}

bool SizeEmitter::can_emit(const Expr& expr) const {
  return std::ranges::all_of(tir::variables_of(expr),
                             [&](const Expr& variable) { return registers_.contains(variable); });
}

vm::IntegerRegister SizeEmitter::emit(const Expr& expr) {
  if (const auto found = registers_.find(expr); found != registers_.end()) return found->second;
  const vm::IntegerRegister result = emit_new(expr);
  bind(expr, result);
  return result;
}

std::vector<vm::IntegerRegister> SizeEmitter::emit(const std::vector<Expr>& exprs) {
  std::vector<vm::IntegerRegister> result;
  for (const Expr& expr : exprs) result.push_back(emit(expr));
  return result;
}

vm::IntegerRegister SizeEmitter::emit_new(const Expr& expr) {
  if (expr.is_integer()) return builder_.integer(expr.integer());
  INGOT_ASSERT(!expr.operands().empty() && !runtime::is_float(expr.dtype()), "the VM does not know {}",
               tir::to_string(expr));
  if (expr.is(Op::Select) || expr.is(Op::IfElse)) {
    const auto operands = emit(expr.operands());
    return builder_.define(vm::op::Select{operands[0], operands[1], operands[2]});
  }
  const std::optional<vm::IntegerOp> operation = instruction_for(expr.op());
  if (!operation) return emit(composed(expr));
  const auto operands = emit(expr.operands());
  return builder_.define(vm::op::Compute{*operation, operands[0], operands[1]});
}

}  // namespace ingot::codegen
