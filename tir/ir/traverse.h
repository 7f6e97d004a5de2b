#pragma once

#include <functional>
#include <unordered_map>

#include "tir/ir/stmt.h"

namespace ingot::tir {

using ExprRewriter = std::function<Expr(const Expr&)>;
using StmtRewriter = std::function<Stmt(const Stmt&)>;
using Substitution = std::unordered_map<Expr, Expr>;

// One level. A pass that needs context recurses by itself, and leaves the cases it does not care about to
// these. They return the original when nothing changed.

Expr map_operands(const Expr& expr, const ExprRewriter& rewriter);
/// Applies `on_expr` to the statement's own expressions and `on_stmt` to its non-null children. Either may
/// be null. A loop, let or allocation whose body becomes null becomes null itself.
Stmt map_children(const Stmt& statement, const StmtRewriter& on_stmt, const ExprRewriter& on_expr = nullptr);

/// Like `map_children`, but only looks.
void for_each_child(const Stmt& statement, const std::function<void(const Stmt&)>& on_stmt,
                    const std::function<void(const Expr&)>& on_expr = nullptr);

// Whole trees.

/// Visits every sub-expression or statement, parents first.
void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor);
void visit(const Stmt& statement, const std::function<void(const Stmt&)>& visitor);
/// Visits every sub-expression of every statement.
void visit_exprs(const Stmt& statement, const std::function<void(const Expr&)>& visitor);

/// Whether a statement of this kind that passes the test lies anywhere in the tree.
template <typename Kind, typename Test>
bool contains(const Stmt& statement, Test test) {
  bool found = false;
  visit(statement, [&](const Stmt& part) { found = found || (part.as<Kind>() && test(*part.as<Kind>())); });
  return found;
}
template <typename Kind>
bool contains(const Stmt& statement) {
  return contains<Kind>(statement, [](const Kind&) { return true; });
}

/// Rebuilds a tree from the leaves up, passing each node to `rewriter` after its children.
Expr rewrite(const Expr& expr, const ExprRewriter& rewriter);
Stmt rewrite(const Stmt& statement, const StmtRewriter& rewriter);
Stmt rewrite_exprs(const Stmt& statement, const ExprRewriter& rewriter);

/// Replaces the uses of variables.
Expr substitute(const Expr& expr, const Substitution& values);
std::vector<Expr> substitute(const std::vector<Expr>& exprs, const Substitution& values);
Stmt substitute(const Stmt& statement, const Substitution& values);

bool uses(const Expr& expr, const Expr& variable);
bool uses(const Stmt& statement, const Expr& variable);
/// Whether the binding of one of the block's axes of this kind uses the loop.
bool drives(const For& loop, const Block& block, AxisKind kind);
/// The variables of an expression, each once, in order of appearance.
std::vector<Var> variables_of(const Expr& expr);

/// One mention of a buffer's element.
struct Access {
  enum class Kind : uint8_t { Read, Write, Address, Prefetch };
  Buffer buffer;
  std::vector<Expr> indices;
  Kind kind;
};

/// The accesses in a tree, with the reads of a store before its write.
std::vector<Access> accesses_of(const Expr& expr);
std::vector<Access> accesses_of(const Stmt& statement);
/// A statement's accesses, without those of its children.
std::vector<Access> own_accesses(const Stmt& statement);
/// Lets `rewriter` change the buffer and indices of every access, innermost first.
Stmt rewrite_accesses(const Stmt& statement, const std::function<void(Access&)>& rewriter);

}  // namespace ingot::tir
