// Primitives that take a reduction apart.

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/names.h"
#include "tir/schedule/primitives/initializer.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"

namespace ingot::tir {
namespace {

void check_outside_reduction(const Path& block, const Path& loop) {
  for (const Stmt& outer : loops_on(Path(loop.begin(), loop.end() - 1))) {
    if (!drives(*outer.as<For>(), *block.back().as<Block>(), AxisKind::Reduce)) continue;
    throw Refusal{outer,
                  fmt::format("the initialiser would run again in every iteration of {}, which reduces",
                              describe(outer)),
                  "decompose at that loop, or further out"};
  }
}

BlockRef reduction_along(const Stmt& loop) {
  std::vector<BlockRef> found;
  visit(loop, [&](const Stmt& part) {
    const auto* block = part.as<Block>();
    if (block && drives(*loop.as<For>(), *block, AxisKind::Reduce)) found.push_back({block->name});
  });
  if (found.size() == 1) return found[0];
  throw Refusal{loop, fmt::format("{} blocks reduce along {}, not one", found.size(), describe(loop)),
                "choose a loop over a reduce axis of one block"};
}

/// Gives a reduction one axis for each of its reduction loops, with `factored` a spatial one. Their guards
/// move into the body, so that every partial result is initialised even if nothing is added to it.
Block with_loops_as_axes(const Path& path, const For& factored, Expr& condition, Expr& term) {
  const Block& block = *path.back().as<Block>();
  const std::vector<Sweep> reducing = reduce_loops(path);
  const Space space = space_of(path);
  Block partial{"", axes_of(block, AxisKind::Spatial)};
  Substitution loop_axes;
  const auto add_axis = [&](const Sweep& loop, AxisKind kind) {
    const auto depends = [&](const Expr& binding) { return uses(binding, loop.var); };
    if (uses_any(loop.extent, space.loops) ||
        std::ranges::any_of(bindings_of(block, AxisKind::Spatial), depends)) {
      throw Refusal{path.back(),
                    fmt::format("the loop {} is tied to other loops or to spatial axes", loop.var.name()),
                    "use rfactor on loops that walk only reduce axes, before fusing them with others"};
    }
    partial.axes.push_back({Var(loop.var.name()), loop.extent, kind, loop.var});
    loop_axes[loop.var] = partial.axes.back().var;
  };
  add_axis({factored.var, factored.extent}, AxisKind::Spatial);
  for (const Sweep& loop : reducing) {
    if (loop.var != factored.var) add_axis(loop, AxisKind::Reduce);
  }
  if (reducing.size() == 1) partial.axes.push_back({Var("once"), 1, AxisKind::Reduce, 0});

  Substitution old_axes;
  for (const Axis& axis : axes_of(block, AxisKind::Reduce))
    old_axes[axis.var] = substitute(axis.binding, loop_axes);
  std::vector<Expr> outside;
  std::vector<Expr> inside;
  for (const Expr& guard : conjuncts(block.predicate)) {
    (uses_any(guard, reducing) ? inside : outside).push_back(substitute(guard, loop_axes));
  }
  if (condition && condition->touches_data && !inside.empty()) {
    condition = if_else(all_of(inside), substitute(condition, old_axes), boolean(false));
  } else {
    if (condition) inside.push_back(substitute(condition, old_axes));
    condition = predicate_of(inside);
  }
  term = substitute(term, old_axes);
  partial.predicate = predicate_of(outside);
  return partial;
}

/// The loop in which partial results are combined: the innermost that the reduction shares with other
/// statements, outside its own reduction loops.
std::string combining_loop(const Function& function, const Path& path) {
  const Block& block = *path.back().as<Block>();
  const auto first_reducing = std::ranges::find_if(path, [&](const Stmt& part) {
    return part.as<For>() && drives(*part.as<For>(), block, AxisKind::Reduce);
  });
  std::vector<Use> others = uses_in(function.body);
  std::erase_if(others, [&](const Use& use) { return passes_through(use.path, *first_reducing); });
  return innermost_shared_loop(path, others);
}

}  // namespace

BlockRef Schedule::decompose_reduction(const BlockRef& block, const LoopRef& loop) {
  return {apply({"decompose_reduction", {block.name, loop.name}}, [&](Function& function, Step& step) {
    const Path path = find_block(function, block.name);
    const Path loop_path = find_loop(function, loop.name);
    check_outside_reduction(path, loop_path);
    Names names(function);
    const auto [init, updates, name] = separate_initializer(function, path, loop_path, names);
    step.results = {name};
    // The loops outside keep their instances, and those inside only lose some, so all keep their kinds.
    function.body = replace(loop_path, sequence({init, updates}));
  })[0]};
}

BlockRef Schedule::rfactor(const LoopRef& loop) {
  return {apply({"rfactor", {loop.name}}, [&](Function& function, Step& step) {
    const Stmt factored = find_loop(function, loop.name).back();
    const Path path = find_regular(reduction_along(factored));
    const Buffer result = result_of(function, path);
    Block total = *path.back().as<Block>();
    std::optional<Update> update = as_guarded_update(total.body);
    std::optional<Assignment> combination = as_assignment(total.init);
    if (!update || !combination) {
      throw Refusal{path.back(), total.name + " is not a plain sum, product, minimum or maximum",
                    "write it as an initialiser and `b[i] = b[i] + term`, where the term does not read b"};
    }

    Names names(function);
    Assignment accumulation = *as_assignment(total.body);
    Block partial = with_loops_as_axes(path, *factored.as<For>(), accumulation.condition, update->term);
    partial.name = names.block(total.name + "_partial");
    total.axes = axes_of(partial, AxisKind::Spatial);
    const Buffer parts =
        add_temporary(function, names.value(result->name + "_partial"), result->dtype, total.axes, "global");
    const std::vector<Expr> part = variables_of(total.axes);
    partial.init = Store{parts, part, update->identity};
    accumulation.store = {parts, part, tir::apply(update->op, {parts(part), update->term})};
    partial.body = accumulation.to_statement();

    total.axes.back().kind = AxisKind::Reduce;
    combination->store.value = tir::apply(update->op, {result(combination->store.indices), parts(part)});
    total.body = combination->to_statement();

    const std::string scope = combining_loop(function, path);
    function.body = replace(path, with_fresh_axes(partial));
    place_consumer(function, total, scope);
    for (const Buffer& input : inputs_of(total.init))
      check_flow(function, input, is_written_alongside(function_, input, path));
    check_changed_loops(function_, function);
    step.results = {partial.name};
  })[0]};
}

}  // namespace ingot::tir
