#include <algorithm>

#include "tir/ir/traverse.h"
#include "tir/lower/passes.h"

namespace ingot::tir {
namespace {

Stmt guarded(const std::vector<Expr>& conditions, const Stmt& body) {
  return conditions.empty() || !body ? body : If{all_of(conditions), body};
}

class BlockRemover {
 public:
  Stmt remove(const Stmt& statement) {
    if (const auto* block = statement.as<Block>()) return remove_block(*block);
    const size_t depth = path_.size();
    path_.push_back({statement});
    const Stmt result = map_children(statement, [&](const Stmt& child) {
      path_[depth].child = child;
      return remove(child);
    });
    std::vector<Stmt> statements = std::move(path_.back().initializers);
    path_.pop_back();
    if (statements.empty()) return result;
    statements.push_back(result);
    return sequence(statements);
  }

 private:
  struct Enclosing {
    bool is_loop_of(const Block& block, AxisKind kind) const {
      return statement.as<For>() && drives(*statement.as<For>(), block, kind);
    }

    Stmt statement;
    /// The part of it that is being rewritten.
    Stmt child;
    /// To run just before it.
    std::vector<Stmt> initializers;
  };

  Stmt remove_block(const Block& block) {
    Substitution bindings;
    for (const Axis& axis : block.axes) bindings[axis.var] = axis.binding;
    // A nested block cannot see the loops outside this one, so it gets a remover of its own.
    const auto lowered = [&](const Stmt& part) { return substitute(BlockRemover().remove(part), bindings); };
    const Stmt in_place = block.init ? place_initializer(block, lowered(block.init)) : Stmt();
    return guarded(conjuncts(block.predicate), sequence({in_place, lowered(block.body)}));
  }

  /// Returns what must stay beside the update: nothing, if the initialiser could be moved out.
  Stmt place_initializer(const Block& block, const Stmt& init) {
    std::vector<Expr> conditions;
    for (const Axis& axis : block.axes) {
      if (axis.kind == AxisKind::Reduce) conditions.push_back(equal(axis.binding, 0));
    }
    const auto reduces = [&](const Enclosing& outer) { return outer.is_loop_of(block, AxisKind::Reduce); };
    const auto is_mixed = [&](const Enclosing& outer) {
      return reduces(outer) && outer.is_loop_of(block, AxisKind::Spatial);
    };
    const auto first = std::ranges::find_if(path_, reduces);
    if (first == path_.end() || std::ranges::any_of(path_, is_mixed)) return guarded(conditions, init);

    const std::span<const Enclosing> crossed(first, path_.end());
    const Stmt nest = initializer_nest(block, crossed, conditions, init);
    for (const Enclosing& outer : crossed) {
      const auto* allocation = outer.statement.as<Allocate>();
      if (allocation && std::ranges::count(accesses_of(nest), allocation->buffer, &Access::buffer) != 0)
        return guarded(conditions, init);
    }
    first->initializers.push_back(nest);
    return {};
  }

  /// The initialiser, in copies of what it needs of the statements that it is moved out of.
  static Stmt initializer_nest(const Block& block, std::span<const Enclosing> crossed,
                               std::vector<Expr> conditions, const Stmt& init) {
    std::vector<Var> reducing;
    const auto varies = [&](const Expr& expr) {
      return std::ranges::any_of(reducing, [&](const Var& variable) { return uses(expr, variable); });
    };
    for (const Enclosing& outer : crossed) {
      if (outer.is_loop_of(block, AxisKind::Reduce)) reducing.push_back(outer.statement.as<For>()->var);
      if (const auto* let = outer.statement.as<Let>(); let && varies(let->value))
        reducing.push_back(let->var);
    }
    // A guard on the reduction must not stop the initialiser: the reduction may be empty.
    const auto spatial_parts = [&](const Expr& condition) {
      std::vector<Expr> parts = conjuncts(condition);
      std::erase_if(parts, varies);
      return parts;
    };
    for (const Expr& guard : spatial_parts(block.predicate)) conditions.push_back(guard);

    Stmt nest = guarded(conditions, init);
    for (auto outer = crossed.rbegin(); outer != crossed.rend(); ++outer) {
      if (outer->is_loop_of(block, AxisKind::Spatial)) {
        For copy = *outer->statement.as<For>();
        copy.body = nest;
        nest = std::move(copy);
      } else if (const auto* loop = outer->statement.as<For>()) {
        nest = substitute(nest, {{loop->var, 0}});
      } else if (const auto* branch = outer->statement.as<If>()) {
        const bool is_then = outer->child.get() == branch->then.get();
        nest = guarded(spatial_parts(is_then ? branch->condition : ~branch->condition), nest);
      } else if (const auto* let = outer->statement.as<Let>(); let && uses(nest, let->var)) {
        nest = Let{let->var, let->value, nest};
      }
    }
    return nest;
  }

  std::vector<Enclosing> path_;
};

}  // namespace

Function remove_blocks(const Function& function) {
  return with_body(function, BlockRemover().remove(function.body));
}

}  // namespace ingot::tir
