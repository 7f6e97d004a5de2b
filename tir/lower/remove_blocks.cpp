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
    const auto children = [&] {
      return map_children(statement, [&](const Stmt& child) { return remove(child); });
    };
    const auto* loop = statement.as<For>();
    if (loop == nullptr) return children();
    loops_.push_back({loop});
    const Stmt result = children();
    std::vector<Stmt> statements = std::move(loops_.back().initializers);
    loops_.pop_back();
    statements.push_back(result);
    return sequence(statements);
  }

 private:
  struct Enclosing {
    const For* loop;
    /// To run just before the loop.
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
    const auto reduces = [&](const Enclosing& outer) { return drives(*outer.loop, block, AxisKind::Reduce); };
    const auto is_spatial = [&](const Enclosing& outer) {
      return drives(*outer.loop, block, AxisKind::Spatial);
    };
    const auto is_mixed = [&](const Enclosing& outer) { return reduces(outer) && is_spatial(outer); };
    const auto first = std::ranges::find_if(loops_, reduces);
    if (first == loops_.end() || std::ranges::any_of(loops_, is_mixed)) return guarded(conditions, init);

    // A guard on the reduction must not stop the initialiser: the reduction may be empty.
    for (const Expr& guard : conjuncts(block.predicate)) {
      const auto is_reduced = [&](const Enclosing& outer) {
        return reduces(outer) && uses(guard, outer.loop->var);
      };
      if (std::none_of(first, loops_.end(), is_reduced)) conditions.push_back(guard);
    }
    Stmt nest = guarded(conditions, init);
    for (auto outer = loops_.end(); outer != first;) {
      For copy = *(--outer)->loop;
      if (is_spatial(*outer)) {
        copy.body = nest;
        nest = std::move(copy);
      } else {
        nest = substitute(nest, {{copy.var, 0}});
      }
    }
    first->initializers.push_back(nest);
    return {};
  }

  std::vector<Enclosing> loops_;
};

}  // namespace

Function remove_blocks(const Function& function) {
  return with_body(function, BlockRemover().remove(function.body));
}

}  // namespace ingot::tir
