#include <algorithm>

#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

/// An If with no other branch, whose condition no store can change.
const If* as_guard(const Stmt& statement) {
  const auto* branch = statement.as<If>();
  return branch && !branch->otherwise && !branch->condition->touches_data ? branch : nullptr;
}

/// Joins directly nested guards.
Stmt guard(const Expr& condition, const Stmt& body) {
  if (!body || condition.is_integer(1)) return body;
  const If* inner = condition->touches_data ? nullptr : as_guard(body);
  return inner ? If{condition & inner->condition, inner->then} : If{condition, body};
}

/// An If with no other branch, on data that neither the loop's variable nor its body can change.
const If* as_steady_test(const Stmt& statement, const For& loop) {
  const auto* branch = statement.as<If>();
  if (!branch || branch->otherwise || !branch->condition->touches_data || uses(branch->condition, loop.var))
    return nullptr;
  const std::vector<Access> tested = accesses_of(branch->condition);
  const auto changes_it = [&](const Access& access) {
    return access.kind != Access::Kind::Read &&
           std::ranges::count(tested, access.buffer, &Access::buffer) != 0;
  };
  return !tested.empty() && !contains<Barrier>(branch->then) &&
                 std::ranges::none_of(accesses_of(branch->then), changes_it)
             ? branch
             : nullptr;
}

class StatementSimplifier {
 public:
  Stmt simplify(const Stmt& statement) {
    if (const auto* loop = statement.as<For>()) return simplify_loop(*loop);
    if (const auto* branch = statement.as<If>()) return simplify_branch(*branch);
    const Stmt result = map_children(
        statement, [&](const Stmt& child) { return simplify(child); },
        [&](const Expr& expr) { return analyzer_.simplify(expr); });
    const auto* allocate = result.as<Allocate>();
    if (const If* inner = allocate ? as_guard(allocate->body) : nullptr)
      return If{inner->condition, Allocate{allocate->buffer, inner->then}};
    return result.as<Sequence>() ? merge_guards(statements_of(result)) : result;
  }

 private:
  Stmt simplify_loop(For loop) {
    loop.extent = analyzer_.simplify(loop.extent);
    const int64_t most = analyzer_.bounds(loop.extent).max;
    if (most <= 0) return {};
    if (most == 1 && loop.kind != LoopKind::Bound) {
      return simplify(If{loop.extent > 0, substitute(loop.body, {{loop.var, 0}})});
    }
    const Analyzer::Scope scope(analyzer_);
    analyzer_.bind(loop.var, loop.extent);
    loop.body = simplify(loop.body);
    if (!loop.body) return {};
    if (loop.kind == LoopKind::Bound || loop.kind == LoopKind::Parallel) return loop;
    const If* inner = as_guard(loop.body);
    std::vector<Expr> outside;
    std::vector<Expr> inside;
    for (const Expr& part : inner ? conjuncts(inner->condition) : std::vector<Expr>())
      (uses(part, loop.var) ? inside : outside).push_back(part);
    const Stmt work = inner ? inner->then : loop.body;
    const Expr within = all_of(inside);

    // A test of data is made once, but only if the loop would have made it: then it does so in its first
    // iteration.
    const If* test = loop.extent->touches_data ? nullptr : as_steady_test(work, loop);
    const Expr at_first = substitute(within, {{loop.var, 0}});
    if (test == nullptr || !implies(within, at_first)) {
      loop.body = guard(within, work);
      return guard(all_of(outside), loop);
    }
    loop.body = guard(within, test->then);
    outside.push_back(tir::simplify((loop.extent > 0) & at_first));
    std::erase_if(outside, [](const Expr& part) { return part.is_integer(1); });
    return guard(all_of(outside), If{test->condition, loop});
  }

  Stmt simplify_branch(const If& branch) {
    const Expr condition = analyzer_.simplify(branch.condition);
    if (condition.is_integer()) return simplify(condition.integer() != 0 ? branch.then : branch.otherwise);
    const Stmt then = simplify_assuming(branch.then, condition);
    const Stmt otherwise = simplify_assuming(branch.otherwise, ~condition);
    return otherwise ? If{condition, then, otherwise} : guard(condition, then);
  }

  Stmt simplify_assuming(const Stmt& statement, const Expr& condition) {
    if (!statement) return {};
    const Analyzer::Scope scope(analyzer_);
    analyzer_.assume(condition);
    return simplify(statement);
  }

  /// Nests a guard in the one before it if it implies that one, so that the first to fail skips the rest.
  Stmt merge_guards(const std::vector<Stmt>& statements) {
    std::vector<Stmt> merged;
    for (const Stmt& statement : statements) {
      const If* previous = merged.empty() ? nullptr : as_guard(merged.back());
      const If* current = as_guard(statement);
      if (previous && current && implies(current->condition, previous->condition)) {
        std::vector<Stmt> inside = statements_of(previous->then);
        const bool is_same = previous->condition == current->condition;
        inside.push_back(is_same ? current->then : statement);
        merged.back() = If{previous->condition, is_same ? sequence(inside) : merge_last(inside)};
      } else if (current && !merged.empty() && std::ranges::all_of(merged, &Stmt::as<Prefetch>)) {
        // A prefetch may be skipped, and must not keep a guard inside a loop.
        merged.push_back(current->then);
        merged = {If{current->condition, sequence(merged)}};
      } else {
        merged.push_back(statement);
      }
    }
    return sequence(merged);
  }

  Stmt merge_last(std::vector<Stmt> statements) {
    const Stmt last_two = merge_guards({statements.end() - 2, statements.end()});
    statements.resize(statements.size() - 2);
    statements.push_back(last_two);
    return sequence(statements);
  }

  bool implies(const Expr& condition, const Expr& consequence) {
    if (condition == consequence) return true;
    // Assuming the one may change how the other is spelt, so the guards of a tile's rows are compared as they
    // stand.
    if (condition.is(Op::Less) && consequence.is(Op::Less) && condition.operand(0).type() == DType::I64 &&
        consequence.operand(0).type() == DType::I64 &&
        analyzer_.can_prove(consequence.operand(0) - consequence.operand(1) <=
                            condition.operand(0) - condition.operand(1)))
      return true;
    const Analyzer::Scope scope(analyzer_);
    analyzer_.assume(condition);
    return analyzer_.can_prove(consequence);
  }

  Analyzer analyzer_;
};

}  // namespace

Function simplify_statements(const Function& function) {
  return with_body(function, StatementSimplifier().simplify(function.body));
}

}  // namespace ingot::tir
