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

/// Where the whole body of a loop hangs on a flag in memory that the loop leaves alone, tests that once.
Stmt with_test_outside(For loop) {
  const auto* branch = loop.body.as<If>();
  // A loop that does not run would not have made the test's loads.
  const bool runs = loop.extent.is_integer() && loop.extent.integer() > 0;
  if (!branch || branch->otherwise || !runs || !branch->condition.is(Op::Load) ||
      uses(branch->condition, loop.var) ||
      std::ranges::any_of(branch->condition.operands(),
                          [](const Expr& index) { return index->touches_data; }) ||
      std::ranges::count(accesses_of(branch->then), branch->condition.buffer(), &Access::buffer) != 0)
    return loop;
  const Expr condition = branch->condition;
  loop.body = Stmt(branch->then);
  return If{condition, std::move(loop)};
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
    if (inner == nullptr) return with_test_outside(std::move(loop));

    std::vector<Expr> outside;
    std::vector<Expr> inside;
    for (const Expr& part : conjuncts(inner->condition))
      (uses(part, loop.var) ? inside : outside).push_back(part);
    loop.body = guard(all_of(inside), inner->then);
    return guard(all_of(outside), with_test_outside(std::move(loop)));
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
