#include "codegen/bytecode/work.h"

#include <algorithm>
#include <unordered_set>

#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;
using vm::Formula;
using vm::IntegerOp;

std::optional<IntegerOp> operation_for(Op op) {
  switch (op) {
    case Op::Add: return IntegerOp::Add;
    case Op::Sub: return IntegerOp::Sub;
    case Op::Mul: return IntegerOp::Mul;
    case Op::Div:
    case Op::FloorDiv: return IntegerOp::FloorDiv;
    case Op::Rem:
    case Op::FloorMod: return IntegerOp::FloorMod;
    case Op::Min: return IntegerOp::Min;
    case Op::Max: return IntegerOp::Max;
    default: return std::nullopt;
  }
}

/// Joins two formulas, and works the result out if it is a constant.
Formula combine(IntegerOp operation, Formula left, const Formula& right) {
  left.insert(left.end(), right.begin(), right.end());
  left.emplace_back(operation);
  const auto is_size = [](const vm::Term& term) { return std::holds_alternative<vm::KernelSize>(term); };
  return std::ranges::any_of(left, is_size) ? left : Formula{vm::evaluate(left, {})};
}

/// A function such as exp counts as one operation, as it does in the literature.
bool is_arithmetic(const Expr& expr) {
  const Op op = expr.op();
  return expr->touches_data && ((op >= Op::Add && op <= Op::Abs) || (op >= Op::Exp && op <= Op::Round));
}

/// The operations that one evaluation takes. Equal parts are computed once.
double count_operations(const Expr& expr, std::unordered_set<Expr>& seen) {
  if (!expr->touches_data || expr.is(Op::Load) || !seen.insert(expr).second) return 0;
  if ((expr.is(Op::Select) || expr.is(Op::IfElse)) && !expr.operand(0)->touches_data) {
    // A choice by position costs one side's work, or less where the sides share some. Winograd's transforms
    // are long chains of such choices.
    double total = 0;
    double sides = 1;
    Expr rest = expr;
    for (; rest.op() == expr.op() && !rest.operand(0)->touches_data; rest = rest.operand(2), ++sides)
      total += count_operations(rest.operand(1), seen);
    return (total + count_operations(rest, seen)) / (rest->touches_data ? sides : sides - 1);
  }
  double count = is_arithmetic(expr) ? 1 : 0;
  for (const Expr& operand : expr.operands()) count += count_operations(operand, seen);
  return count;
}

class WorkCounter {
 public:
  explicit WorkCounter(const graph::Node& node)
      : node_(node), kernel_(node.as<graph::CallKernel>()->kernel) {}

  vm::Work run() && {
    count(kernel_.body, {1.0});
    work_.sizes = kernel_.sizes.size();
    for (size_t i = 0; i < kernel_.parameters.size(); ++i) work_.operands.push_back(describe_operand(i));
    return std::move(work_);
  }

 private:
  /// An extent that depends on data or on a loop is taken to be one.
  Formula formula_of(const Expr& extent) const {
    Formula formula;
    return append(extent, formula) ? formula : Formula{1.0};
  }

  bool append(const Expr& expr, Formula& formula) const {
    const auto size = std::ranges::find(kernel_.sizes, expr, [](const Expr& variable) { return variable; });
    if (expr.is_integer()) {
      formula.emplace_back(static_cast<double>(expr.integer()));
    } else if (size != kernel_.sizes.end()) {
      formula.emplace_back(vm::KernelSize{static_cast<uint32_t>(size - kernel_.sizes.begin())});
    } else if (const auto operation = operation_for(expr.op());
               operation && append(expr.operand(0), formula) && append(expr.operand(1), formula)) {
      formula.emplace_back(*operation);
    } else {
      return false;
    }
    return true;
  }

  /// `times` is how often the statement runs.
  void count(const tir::Stmt& statement, const Formula& times) {
    const auto* loop = statement.as<tir::For>();
    const Formula inner = loop ? combine(IntegerOp::Mul, times, formula_of(loop->extent)) : times;
    const auto* block = statement.as<tir::Block>();
    const auto* call = statement.as<tir::Call>();
    if (block || call) {
      if (const tir::Stmt& body = block ? block->body : call->effect) count(body, times);
      return;
    }
    // What waits behind a flag is for rare inputs, as the direct form of a Winograd tile is.
    if (const auto* branch = statement.as<tir::If>(); branch && branch->condition.is(Op::Load)) return;
    double operations = 0;
    std::unordered_set<Expr> seen;
    std::unordered_map<tir::Buffer, std::unordered_set<Expr>> loads;
    const auto note_load = [&](const Expr& expr) {
      if (expr.is(Op::Load) && is_parameter(expr.buffer())) loads[expr.buffer()].insert(expr);
    };
    tir::for_each_child(
        statement, [&](const tir::Stmt& child) { count(child, inner); },
        [&](const Expr& expr) {
          operations += count_operations(expr, seen);
          tir::visit(expr, note_load);
        });
    add(work_.operations, times, operations);
    for (const auto& [buffer, distinct] : loads)
      add(accesses_[buffer], times, static_cast<double>(distinct.size()));
    if (const auto* store = statement.as<tir::Store>(); store && is_parameter(store->buffer))
      add(accesses_[store->buffer], times, 1);
  }

  static void add(Formula& total, const Formula& times, double count) {
    if (count == 0) return;
    const Formula more = combine(IntegerOp::Mul, times, {count});
    total = total.empty() ? more : combine(IntegerOp::Add, total, more);
  }

  bool is_parameter(const tir::Buffer& buffer) const {
    return std::ranges::count(kernel_.parameters, buffer) > 0;
  }

  vm::Operand describe_operand(size_t index) {
    using Role = vm::Operand::Role;
    const tir::Buffer& buffer = kernel_.parameters[index];
    const Role role = index >= node_.inputs.size() ? Role::Output
                      : node_.inputs[index]->data  ? Role::Weight
                                                   : Role::Input;
    vm::Operand operand{role, buffer->dtype};
    for (const Expr& extent : buffer->shape) operand.shape.push_back(formula_of(extent));
    operand.accesses = std::move(accesses_[buffer]);
    return operand;
  }

  const graph::Node& node_;
  const tir::Function& kernel_;
  vm::Work work_;
  std::unordered_map<tir::Buffer, Formula> accesses_;
};

}  // namespace

vm::Work count_work(const graph::Node& call) { return WorkCounter(call).run(); }

}  // namespace ingot::codegen
