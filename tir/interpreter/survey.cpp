#include "tir/interpreter/survey.h"

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {
namespace {

class Surveyor {
 public:
  /// `times` is how often the statement runs.
  void walk(const Stmt& statement, double times) {
    const Analyzer::Scope scope(analyzer_);
    if (const auto* block = statement.as<Block>()) return walk_block(*block, times);
    if (const auto* call = statement.as<Call>()) {
      result.stays_in_bounds &= bool(call->effect);
      return walk(call->effect, times);
    }
    for_each_child(statement, nullptr, [&](const Expr& expr) { walk(expr, times); });
    if (const auto* loop = statement.as<For>()) {
      const int64_t most = analyzer_.bounds(analyzer_.simplify(loop->extent)).max;
      analyzer_.bind(loop->var, loop->extent);
      walk(loop->body,
           most == Bounds::kNoMax ? times : times * static_cast<double>(std::max<int64_t>(most, 0)));
    } else if (const auto* branch = statement.as<If>()) {
      walk_assuming(branch->condition, branch->then, times);
      walk_assuming(~branch->condition, branch->otherwise, times);
    } else if (const auto* store = statement.as<Store>()) {
      result.stores += times * store->value.lanes();
      check_element(store->buffer, store->indices);
    } else {
      if (const auto* let = statement.as<Let>(); let != nullptr && !let->value->touches_data) {
        lets_[let->var] = substitute(let->value, lets_);
      }
      for_each_child(statement, [&](const Stmt& child) { walk(child, times); });
    }
  }

  Survey result;

 private:
  void walk_block(const Block& block, double times) {
    if (block.predicate) {
      walk(block.predicate, 0);
      assume(block.predicate);
    }
    for (const Axis& axis : block.axes) {
      walk(axis.binding, 0);
      check_index(axis.binding, axis.extent);
    }
    for (const Axis& axis : block.axes) analyzer_.bind(axis.var, axis.extent);
    walk(block.init, 0);
    walk(block.body, times);
  }

  void walk(const Expr& expr, double times) {
    if (expr.op() >= Op::Add && expr.op() <= Op::Div && expr.dtype() != DType::I64) {
      result.arithmetic += times * expr.lanes();
    }
    if (expr->buffer) check_element(expr.buffer(), expr.operands());
    if (expr.is(Op::IfElse) && expr.lanes() == 1) {
      walk(expr.operand(0), times);
      walk_assuming(expr.operand(0), expr.operand(1), times);
      walk_assuming(~expr.operand(0), expr.operand(2), times);
      return;
    }
    for (const Expr& operand : expr.operands()) walk(operand, times);
  }

  template <typename Tree>
  void walk_assuming(const Expr& condition, const Tree& tree, double times) {
    const Analyzer::Scope scope(analyzer_);
    assume(condition);
    if (tree) walk(tree, times);
  }

  void assume(const Expr& condition) {
    // A store may change what a condition on data says.
    if (!condition->touches_data) analyzer_.assume(analyzer_.simplify(substitute(condition, lets_)));
  }

  void check_element(const Buffer& buffer, const std::vector<Expr>& indices) {
    for (size_t i = 0; i < buffer.rank(); ++i) check_index(indices[i], buffer->shape[i]);
  }

  void check_index(const Expr& index, const Expr& extent) {
    const bool is_checked =
        index.is(Op::CheckedIndex) && analyzer_.can_prove((index.operand(1) <= extent) & (extent > 0));
    result.stays_in_bounds =
        result.stays_in_bounds &&
        (is_checked || analyzer_.can_prove(substitute((index >= 0) & (index < extent), lets_)));
  }

  Analyzer analyzer_;
  Substitution lets_;
};

}  // namespace

Survey survey(const Function& function) {
  Surveyor surveyor;
  surveyor.walk(function.body, 1);
  return surveyor.result;
}

}  // namespace ingot::tir
