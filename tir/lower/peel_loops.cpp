#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/prover.h"
#include "tir/ir/hints.h"
#include "tir/ir/limits.h"
#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// Removes guards from a loop's body. It offers each comparison to `takes`, as a number that is not negative
/// if the comparison holds throughout the inner loops.
class GuardRemover {
 public:
  GuardRemover(const Analyzer& outside, std::function<bool(const Expr& margin)> takes)
      : outside_(outside), takes_(std::move(takes)) {}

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

 private:
  Expr without_steady_parts(const Expr& condition) {
    std::vector<Expr> parts = conjuncts(condition);
    std::erase_if(parts, [&](const Expr& part) { return is_taken(part); });
    return all_of(parts);
  }

  bool is_taken(const Expr& comparison) const {
    const bool is_order = comparison.is(Op::Less) || comparison.is(Op::LessEqual);
    if (!is_order || comparison.operand(0).type() != Type(DType::I64)) return false;
    const Expr gap = comparison.operand(1) - comparison.operand(0) - (comparison.is(Op::Less) ? 1 : 0);
    const std::optional<Interval> interval = interval_of(gap, sweeps_, outside_);
    return interval && takes_(interval->min);
  }

  const Analyzer& outside_;
  std::function<bool(const Expr&)> takes_;
  std::vector<Sweep> sweeps_;
};

class Peeler {
 public:
  Stmt peel(const Stmt& statement) {
    const auto* loop = statement.as<For>();
    const auto children = [&](const Stmt& child) { return peel(child); };
    if (loop == nullptr) return map_children(statement, children);
    if (loop->annotations.contains(kPeelAnnotation) && loop->kind != LoopKind::Bound && may_copy(statement))
      return peel(pieces_of(*loop));
    if (loop->annotations.contains(hint::kUnswitch) && loop->kind == LoopKind::Serial && may_copy(statement))
      return peel(versions_of(*loop));
    const Analyzer::Scope scope(analyzer_);
    analyzer_.bind(loop->var, loop->extent);
    return map_children(statement, children);
  }

 private:
  /// Each marked loop in a nest multiplies the code. The marks are only hints, so past a point they are
  /// ignored.
  bool may_copy(const Stmt& loop) {
    copied_ += count_nodes(loop);
    return copied_ <= kMostNodes;
  }

  Stmt versions_of(For loop) const {
    loop.annotations.erase(hint::kUnswitch);
    std::vector<Expr> conditions;
    For unguarded = loop;
    unguarded.body = GuardRemover(analyzer_, [&](const Expr& margin) {
                       if (!uses(margin, loop.var)) conditions.push_back(margin >= 0);
                       return !uses(margin, loop.var);
                     }).remove_guards(loop.body);
    const Stmt guarded = rewrite(Stmt(loop), [](const Stmt& part) -> Stmt {
      if (!part.as<For>() || !part.as<For>()->annotations.contains(hint::kOnlyUnguarded)) return part;
      For rolled = *part.as<For>();
      rolled.kind = LoopKind::Serial;
      return rolled;
    });
    return If{all_of(conditions), unguarded, guarded};
  }

  /// The extent, less the iterations at the end in which a guard around the whole body never holds.
  Expr busy_iterations(const For& loop) const {
    std::vector<Sweep> sweeps;
    std::vector<Expr> guards;
    for (Stmt body = loop.body; body;) {
      const auto* inner = body.as<For>();
      const auto* guard = body.as<If>();
      if (inner != nullptr) sweeps.push_back({inner->var, inner->extent});
      const bool is_guard = guard != nullptr && !guard->otherwise;
      if (is_guard) std::ranges::copy(conjuncts(guard->condition), std::back_inserter(guards));
      body = inner != nullptr ? inner->body : is_guard ? guard->then : Stmt();
    }
    Expr extent = loop.extent;
    for (const Expr& part : guards) {
      if (!part.is(Op::Less) || part.operand(0).type() != Type(DType::I64) || part->touches_data) continue;
      const std::optional<Interval> margin =
          interval_of(part.operand(1) - part.operand(0) - 1, sweeps, analyzer_);
      const std::optional<Linear> line = margin ? as_linear(margin->max, loop.var) : std::nullopt;
      if (line && line->stride.is_integer() && line->stride.integer() < 0 &&
          !may_divide_by_zero(line->base, analyzer_))
        extent = minimum(extent, floor_div(line->base, -line->stride.integer()) + 1);
    }
    return analyzer_.simplify(extent);
  }

  Stmt pieces_of(For loop) const {
    loop.annotations.erase(kPeelAnnotation);
    if (loop.kind == LoopKind::Serial) loop.extent = busy_iterations(loop);
    Expr first = 0;
    Expr last = loop.extent;
    const Stmt steady = GuardRemover(analyzer_, [&](const Expr& margin) {
                          const std::optional<Linear> line = as_linear(margin, loop.var);
                          if (!line || !line->stride.is_integer() || line->stride.is_integer(0)) return false;
                          const int64_t stride = line->stride.integer();
                          if (stride < 0) last = minimum(last, floor_div(line->base, -stride) + 1);
                          if (stride > 0) first = maximum(first, -floor_div(line->base, stride));
                          return true;
                        }).remove_guards(loop.body);
    const Expr begin = analyzer_.simplify(minimum(first, maximum(loop.extent, 0)));
    const Expr end = analyzer_.simplify(maximum(last, begin));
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
        {piece(0, begin, loop.body), piece(begin, end, steady), piece(end, loop.extent, loop.body)});
  }

  Analyzer analyzer_;
  int64_t copied_ = 0;
};

}  // namespace

Function peel_loops(const Function& function) { return with_body(function, Peeler().peel(function.body)); }

}  // namespace ingot::tir
