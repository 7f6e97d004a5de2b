#include "tir/ir/traverse.h"

#include <algorithm>
#include <optional>

namespace ingot::tir {
namespace {

/// Passes a statement's expressions and children to `each`, in the order in which they run.
/// This is the one place that knows the fields of every kind of statement.
template <typename Kind, typename Each>
void for_each_field(Kind& statement, Each&& each) {
  using Plain = std::remove_const_t<Kind>;
  const auto each_of = [&](auto& list) { std::ranges::for_each(list, each); };
  if constexpr (std::is_same_v<Plain, For>) {
    each(statement.extent);
    each(statement.body);
  } else if constexpr (std::is_same_v<Plain, Block>) {
    for (auto& axis : statement.axes) {
      each(axis.extent);
      each(axis.binding);
    }
    each(statement.predicate);
    each(statement.init);
    each(statement.body);
  } else if constexpr (std::is_same_v<Plain, Store>) {
    each(statement.mask);
    each(statement.value);
    each_of(statement.indices);
  } else if constexpr (std::is_same_v<Plain, Sequence>) {
    each_of(statement.statements);
  } else if constexpr (std::is_same_v<Plain, If>) {
    each(statement.condition);
    each(statement.then);
    each(statement.otherwise);
  } else if constexpr (std::is_same_v<Plain, Let>) {
    each(statement.value);
    each(statement.body);
  } else if constexpr (std::is_same_v<Plain, Allocate>) {
    each(statement.body);
  } else if constexpr (std::is_same_v<Plain, Call>) {
    each_of(statement.arguments);
    each(statement.effect);
  } else if constexpr (std::is_same_v<Plain, Prefetch>) {
    each_of(statement.indices);
  }
}

template <typename Kind>
Stmt rebuilt(Kind statement) {
  if constexpr (std::is_same_v<Kind, Sequence>) {
    return sequence(statement.statements);
  } else {
    if constexpr (std::is_same_v<Kind, If>) {
      if (!statement.then && !statement.otherwise) return {};
    } else if constexpr (!std::is_same_v<Kind, Block> && requires { statement.body; }) {
      if (!statement.body) return {};
    }
    return statement;
  }
}

std::optional<Access> own_access(const Expr& expr) {
  if (!expr->buffer) return std::nullopt;
  const auto first = expr.operands().begin();
  return Access{expr.buffer(),
                {first, first + static_cast<ptrdiff_t>(expr.buffer().rank())},
                expr.is(Op::Address) ? Access::Kind::Address : Access::Kind::Read};
}

std::optional<Access> own_access(const Stmt& statement) {
  if (const auto* store = statement.as<Store>())
    return Access{store->buffer, store->indices, Access::Kind::Write};
  if (const auto* hint = statement.as<Prefetch>())
    return Access{hint->buffer, hint->indices, Access::Kind::Prefetch};
  return std::nullopt;
}

void collect_accesses(const Expr& expr, std::vector<Access>& accesses) {
  if (!expr->touches_data) return;
  for (const Expr& operand : expr.operands()) collect_accesses(operand, accesses);
  if (auto access = own_access(expr)) accesses.push_back(std::move(*access));
}

void collect_accesses(const Stmt& statement, std::vector<Access>& accesses) {
  const auto collect = [&](const auto& child) { collect_accesses(child, accesses); };
  for_each_child(statement, collect, collect);
  if (auto access = own_access(statement)) accesses.push_back(std::move(*access));
}

class Substituter {
 public:
  explicit Substituter(const Substitution& values) : values_(values) {
    // A long table would set every bit anyway.
    if (values.size() > 64) variables_ = ~uint64_t{0};
    for (auto value = values.begin(); value != values.end() && ~variables_ != 0; ++value)
      variables_ |= value->first->variables;
  }

  Expr operator()(const Expr& expr) const {
    if ((expr->variables & variables_) == 0) return expr;
    if (!expr.is(Op::Variable)) return map_operands(expr, std::cref(*this));
    const auto found = values_.find(expr);
    return found == values_.end() ? expr : found->second;
  }

 private:
  const Substitution& values_;
  uint64_t variables_ = 0;
};

/// Applies `rewriter` to the expressions of every statement, as wholes.
Stmt map_exprs(const Stmt& statement, const ExprRewriter& rewriter) {
  return map_children(statement, [&](const Stmt& child) { return map_exprs(child, rewriter); }, rewriter);
}

}  // namespace

Expr map_operands(const Expr& expr, const ExprRewriter& rewriter) {
  std::vector<Expr> operands;
  for (size_t i = 0; i < expr.operands().size(); ++i) {
    Expr operand = rewriter(expr.operand(i));
    if (operand.get() == expr.operand(i).get()) continue;
    if (operands.empty()) operands = expr.operands();
    operands[i] = std::move(operand);
  }
  if (operands.empty()) return expr;
  Expr result = with_operands(expr, std::move(operands));
  if (result->nodes > kMostNodes) throw Error("an expression grows to more than {} operations", kMostNodes);
  return result;
}

Stmt map_children(const Stmt& statement, const StmtRewriter& on_stmt, const ExprRewriter& on_expr) {
  if (!statement) return statement;
  bool changed = false;
  const auto each = [&]<typename Field>(Field& field) {
    if (!field) return;
    const Field before = field;
    if constexpr (std::is_same_v<Field, Stmt>) {
      if (on_stmt) field = on_stmt(before);
    } else if (on_expr) {
      field = on_expr(before);
    }
    changed |= field.get() != before.get();
  };
  return std::visit(
      [&](auto copy) {
        for_each_field(copy, each);
        return changed ? rebuilt(std::move(copy)) : statement;
      },
      statement.get()->kind);
}

void for_each_child(const Stmt& statement, const std::function<void(const Stmt&)>& on_stmt,
                    const std::function<void(const Expr&)>& on_expr) {
  const auto each = [&]<typename Field>(const Field& field) {
    if constexpr (std::is_same_v<Field, Stmt>) {
      if (field && on_stmt) on_stmt(field);
    } else if (field && on_expr) {
      on_expr(field);
    }
  };
  if (statement) std::visit([&](const auto& kind) { for_each_field(kind, each); }, statement.get()->kind);
}

void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor) {
  visitor(expr);
  for (const Expr& operand : expr.operands()) visit(operand, visitor);
}

void visit(const Stmt& statement, const std::function<void(const Stmt&)>& visitor) {
  if (statement) visitor(statement);
  for_each_child(statement, [&](const Stmt& child) { visit(child, visitor); }, nullptr);
}

void visit_exprs(const Stmt& statement, const std::function<void(const Expr&)>& visitor) {
  for_each_child(
      statement, [&](const Stmt& child) { visit_exprs(child, visitor); },
      [&](const Expr& expr) { visit(expr, visitor); });
}

Expr rewrite(const Expr& expr, const ExprRewriter& rewriter) {
  return rewriter(map_operands(expr, [&](const Expr& operand) { return rewrite(operand, rewriter); }));
}

Stmt rewrite(const Stmt& statement, const StmtRewriter& rewriter) {
  const Stmt result = map_children(statement, [&](const Stmt& child) { return rewrite(child, rewriter); });
  return result ? rewriter(result) : result;
}

Stmt rewrite_exprs(const Stmt& statement, const ExprRewriter& rewriter) {
  return map_exprs(statement, [&](const Expr& expr) { return rewrite(expr, rewriter); });
}

Expr substitute(const Expr& expr, const Substitution& values) { return Substituter(values)(expr); }

std::vector<Expr> substitute(const std::vector<Expr>& exprs, const Substitution& values) {
  std::vector<Expr> result;
  result.reserve(exprs.size());
  for (const Expr& expr : exprs) result.push_back(substitute(expr, values));
  return result;
}

Stmt substitute(const Stmt& statement, const Substitution& values) {
  return map_exprs(statement, Substituter(values));
}

bool uses(const Expr& expr, const Expr& variable) {
  if ((expr->variables & variable->variables) == 0) return false;
  if (expr.is(Op::Variable)) return expr == variable;
  return std::ranges::any_of(expr.operands(), [&](const Expr& operand) { return uses(operand, variable); });
}

bool uses(const Stmt& statement, const Expr& variable) {
  bool found = false;
  const auto search = [&](const auto& child) { found = found || uses(child, variable); };
  for_each_child(statement, search, search);
  return found;
}

bool drives(const For& loop, const Block& block, AxisKind kind) {
  return std::ranges::any_of(
      block.axes, [&](const Axis& axis) { return axis.kind == kind && uses(axis.binding, loop.var); });
}

std::vector<Var> variables_of(const Expr& expr) {
  std::vector<Var> variables;
  visit(expr, [&](const Expr& part) {
    if (part.is(Op::Variable) && std::find(variables.begin(), variables.end(), part) == variables.end()) {
      variables.push_back(Var::from(part));
    }
  });
  return variables;
}

std::vector<Access> accesses_of(const Expr& expr) {
  std::vector<Access> accesses;
  collect_accesses(expr, accesses);
  return accesses;
}

std::vector<Access> accesses_of(const Stmt& statement) {
  std::vector<Access> accesses;
  collect_accesses(statement, accesses);
  return accesses;
}

std::vector<Access> own_accesses(const Stmt& statement) {
  std::vector<Access> accesses;
  for_each_child(statement, nullptr, [&](const Expr& expr) { collect_accesses(expr, accesses); });
  if (auto access = own_access(statement)) accesses.push_back(std::move(*access));
  return accesses;
}

Stmt rewrite_accesses(const Stmt& statement, const std::function<void(Access&)>& rewriter) {
  const Stmt with_loads = rewrite_exprs(statement, [&](const Expr& expr) {
    std::optional<Access> access = own_access(expr);
    if (!access) return expr;
    rewriter(*access);
    if (expr.is(Op::MaskedLoad)) return masked_load(access->buffer, access->indices[0], expr.operand(1));
    return (expr.is(Op::Load) ? load : address_of)(access->buffer, access->indices);
  });
  return rewrite(with_loads, [&](const Stmt& part) -> Stmt {
    std::optional<Access> access = own_access(part);
    if (!access) return part;
    rewriter(*access);
    if (const auto* store = part.as<Store>())
      return Store{access->buffer, access->indices, store->value, store->mask, store->is_async};
    return Prefetch{access->buffer, access->indices};
  });
}

}  // namespace ingot::tir
