#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// Removes from a loop's body the guards that hold on a range of its iterations, and finds that range.
class SteadyState {
 public:
  SteadyState(const For& loop, const Analyzer& outside)
      : end(loop.extent), variable_(loop.var), outside_(outside) {
    body = remove_guards(loop.body);
  }

  Expr begin = 0;
  Expr end;
  Stmt body;

 private:
  Stmt remove_guards(const Stmt& statement) {
    if (statement.as<Let>()) return statement;
    Stmt result = statement;
    if (const auto* branch = statement.as<If>()) {
      result = If{without_steady_parts(branch->condition), branch->then, branch->otherwise};
    }
    const auto* loop = statement.as<For>();
    const auto in_choices = [&](const Expr& expr) {
      if (!expr.is(Op::IfElse)) return expr;
      return if_else(without_steady_parts(expr.operand(0)), expr.operand(1), expr.operand(2));
    };
    result = map_children(result, nullptr, [&](const Expr& expr) { return rewrite(expr, in_choices); });
    if (loop) sweeps_.push_back({loop->var, loop->extent});
    result = map_children(result, [&](const Stmt& child) { return remove_guards(child); });
    if (loop) sweeps_.pop_back();
    return result;
  }

  Expr without_steady_parts(const Expr& condition) {
    std::vector<Expr> parts = conjuncts(condition);
    std::erase_if(parts, [&](const Expr& part) { return narrow_to(part); });
    return all_of(parts);
  }

  /// Narrows the range to where a comparison holds throughout the inner loops, if it can tell.
  bool narrow_to(const Expr& comparison) {
    const bool is_order = comparison.is(Op::Less) || comparison.is(Op::LessEqual);
    if (!is_order || comparison.operand(0).type() != Type(DType::I64) || !uses(comparison, variable_))
      return false;
    const Expr gap = comparison.operand(1) - comparison.operand(0) - (comparison.is(Op::Less) ? 1 : 0);
    const std::optional<Interval> interval = interval_of(gap, sweeps_, outside_);
    const std::optional<Linear> least = interval ? as_linear(interval->min, variable_) : std::nullopt;
    if (!least || !least->stride.is_integer() || least->stride.is_integer(0)) return false;
    const int64_t stride = least->stride.integer();
    if (stride < 0) end = minimum(end, floor_div(least->base, -stride) + 1);
    if (stride > 0) begin = maximum(begin, -floor_div(least->base, stride));
    return true;
  }

  Var variable_;
  const Analyzer& outside_;
  std::vector<Sweep> sweeps_;
};

class Peeler {
 public:
  Stmt peel(const Stmt& statement) {
    const auto* loop = statement.as<For>();
    const auto children = [&](const Stmt& child) { return peel(child); };
    if (loop == nullptr) return map_children(statement, children);
    if (loop->annotations.contains(kPeelAnnotation) && loop->kind != LoopKind::Bound)
      return peel(pieces_of(*loop));
    const Analyzer::Scope scope(analyzer_);
    analyzer_.bind(loop->var, loop->extent);
    return map_children(statement, children);
  }

 private:
  Stmt pieces_of(For loop) const {
    loop.annotations.erase(kPeelAnnotation);
    const SteadyState steady(loop, analyzer_);
    const Expr begin = analyzer_.simplify(minimum(steady.begin, maximum(loop.extent, 0)));
    const Expr end = analyzer_.simplify(maximum(steady.end, begin));
    const bool needs_constant_extent = loop.kind == LoopKind::Vectorized || loop.kind == LoopKind::Unrolled;
    if (loop.extent->touches_data || (needs_constant_extent && !(begin.is_integer() && end.is_integer())))
      return loop;

    const auto piece = [&](const Expr& from, const Expr& to, const Stmt& body) -> Stmt {
      const Expr extent = analyzer_.simplify(to - from);
      if (analyzer_.can_prove(extent <= 0)) return {};
      if (analyzer_.can_prove(extent <= 1)) return If{extent > 0, substitute(body, {{loop.var, from}})};
      const Var counter(loop.var.name());
      return For{counter,   extent, substitute(body, {{loop.var, counter + from}}),
                 loop.kind, "",     loop.annotations};
    };
    return sequence(
        {piece(0, begin, loop.body), piece(begin, end, steady.body), piece(end, loop.extent, loop.body)});
  }

  Analyzer analyzer_;
};

}  // namespace

Function peel_loops(const Function& function) { return with_body(function, Peeler().peel(function.body)); }

}  // namespace ingot::tir
