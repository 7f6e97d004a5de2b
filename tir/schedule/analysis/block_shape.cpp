#include "tir/schedule/analysis/block_shape.h"

#include <algorithm>
#include <utility>

namespace ingot::tir {

Stmt Assignment::to_statement() const { return condition ? Stmt(If{condition, store}) : Stmt(store); }

std::optional<Assignment> as_assignment(const Stmt& statement) {
  const auto* branch = statement.as<If>();
  const auto* store = (branch && !branch->otherwise ? branch->then : statement).as<Store>();
  const auto is_vector = [](const Expr& index) { return index.lanes() != 1; };
  if (!store || store->mask || std::ranges::any_of(store->indices, is_vector)) return std::nullopt;
  return Assignment{branch ? branch->condition : Expr(), *store};
}

std::optional<Update> as_guarded_update(const Stmt& statement) {
  const std::optional<Assignment> assignment = as_assignment(statement);
  // An update has one read and one write.
  if (!assignment ||
      std::ranges::count(accesses_of(statement), assignment->store.buffer, &Access::buffer) != 2)
    return std::nullopt;
  return as_update(assignment->store);
}

std::vector<Axis> axes_of(const Block& block, AxisKind kind) {
  std::vector<Axis> axes = block.axes;
  std::erase_if(axes, [&](const Axis& axis) { return axis.kind != kind; });
  return axes;
}

std::vector<Expr> bindings_of(const Block& block, AxisKind kind) {
  std::vector<Expr> bindings;
  for (const Axis& axis : axes_of(block, kind)) bindings.push_back(axis.binding);
  return bindings;
}

std::vector<Expr> variables_of(const std::vector<Axis>& axes) {
  std::vector<Expr> variables;
  for (const Axis& axis : axes) variables.push_back(axis.var);
  return variables;
}

bool is_reduction(const Block& block) {
  return std::ranges::count(block.axes, AxisKind::Reduce, &Axis::kind) != 0;
}

std::vector<Sweep> reduce_loops(const Path& path) {
  std::vector<Sweep> loops;
  for (const Stmt& statement : loops_on(path)) {
    const For& loop = *statement.as<For>();
    if (drives(loop, *path.back().as<Block>(), AxisKind::Reduce)) loops.push_back({loop.var, loop.extent});
  }
  return loops;
}

std::optional<size_t> dimension_of(const Block& block, const Axis& axis) {
  std::optional<size_t> dimension;
  for (const Access& access : accesses_of(block)) {
    if (access.kind != Access::Kind::Write) continue;
    const size_t position = std::ranges::find(access.indices, Expr(axis.var)) - access.indices.begin();
    if (position == access.indices.size() || dimension.value_or(position) != position) return std::nullopt;
    dimension = position;
  }
  return dimension;
}

bool is_read_in_place(const Use& use) {
  const auto* own = use.path.back().as<Store>();
  if (!use.reads() || !own || own->buffer != use.buffer) return false;
  if (own->indices == use.indices) return true;
  const auto is_same_place = [](const Expr& left, const Expr& right) {
    return left == right || (left.is_integer() && right.is_integer());
  };
  const auto stores_it = [&](const Stmt& part) {
    return part.as<Store>() && part.as<Store>()->buffer == use.buffer &&
           part.as<Store>()->indices == use.indices;
  };
  return use.path.size() > 1 && std::ranges::equal(own->indices, use.indices, is_same_place) &&
         std::ranges::any_of(statements_of(use.path[use.path.size() - 2]), stores_it);
}

bool runs_whole_domain(const Path& path) {
  const Block& block = *path.back().as<Block>();
  if (!std::all_of(path.begin(), path.end() - 1, is_loop_or_sequence)) return false;
  if (block.predicate && block.predicate->touches_data) return false;

  const std::vector<Expr> axes = variables_of(block.axes);
  Space space = space_of(path, axes);
  // New loops could not be made for an axis whose extent goes by the old ones.
  const auto is_ragged = [&](const Axis& axis) { return uses_any(axis.extent, space.loops); };
  if (std::ranges::any_of(block.axes, is_ragged)) return false;
  const auto is_loop = [](const Expr& value) { return value.is(Op::Variable); };
  if (!space.conditions.empty() || !std::ranges::all_of(space.values, is_loop)) space = untangled(space, 0);
  const Analyzer analyzer;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (space.values[i].is_integer(0) && block.axes[i].extent.is_integer(1)) continue;
    const auto loop =
        std::ranges::find_if(space.loops, [&](const Sweep& each) { return each.var == space.values[i]; });
    if (loop == space.loops.end() || !analyzer.can_prove_equal(loop->extent, block.axes[i].extent))
      return false;
    space.loops.erase(loop);
  }
  const auto is_unit = [](const Sweep& loop) { return loop.extent.is_integer(1); };
  const auto is_true = [&](const Expr& condition) { return analyzer.can_prove(condition); };
  return std::ranges::all_of(space.conditions, is_true) && std::ranges::all_of(space.loops, is_unit);
}

Block with_fresh_axes(Block block) {
  Substitution fresh;
  for (Axis& axis : block.axes) {
    const Var original = std::exchange(axis.var, Var(axis.var.name()));
    fresh[original] = axis.var;
  }
  block.init = substitute(block.init, fresh);
  block.body = substitute(block.body, fresh);
  return block;
}

}  // namespace ingot::tir
