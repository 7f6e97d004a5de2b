// Primitives that take a reduction apart.

#include <algorithm>
#include <utility>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/analysis/determination.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/names.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"

namespace ingot::tir {
namespace {

/// Checks that running a block's initialiser for all of `loop` ahead of it changes nothing.
void check_hoisting(const Function& function, const Path& path, const Path& loop) {
  const Block& block = *path.back().as<Block>();
  if (!block.init)
    throw Refusal{path.back(), block.name + " has no initialiser", "a reduction is decomposed only once"};
  const auto is_plain = [](const Stmt& part) { return part.as<For>() || part.as<Sequence>(); };
  if (!passes_through(path, loop.back()) ||
      !std::all_of(path.begin() + std::ssize(loop), path.end() - 1, is_plain)) {
    throw Refusal{loop.back(),
                  fmt::format("{} is not one of the loops of {}", describe(loop.back()), block.name),
                  "choose a loop around the block"};
  }
  for (const Stmt& outer : loops_on(Path(loop.begin(), loop.end() - 1))) {
    if (!walks(*outer.as<For>(), block, AxisKind::Reduce)) continue;
    throw Refusal{outer,
                  fmt::format("the initialiser would run again in every iteration of the reduction loop {}",
                              outer.as<For>()->var.name()),
                  "decompose at that loop, or further out"};
  }
  const std::vector<Buffer> results = buffers_of(block.init, Access::Kind::Write);
  const std::vector<Buffer> inputs = inputs_of(block.init);
  for (const Use& use : uses_in(function.body)) {
    if (!passes_through(use.path, loop.back()) || passes_through(use.path, path.back())) continue;
    if (std::ranges::count(results, use.buffer) == 0 &&
        !(use.writes() && std::ranges::count(inputs, use.buffer) != 0))
      continue;
    throw Refusal{
        use.owner(),
        fmt::format("{} uses {} inside {}", describe(use.owner()), use.buffer->name, describe(loop.back())),
        "decompose at a loop further in"};
  }
  std::vector<Expr> axes = variables_of(axes_of(block, AxisKind::Spatial));
  const std::vector<Sweep> reducing = reduce_loops(path);
  for (const Var& repeating : undetermined_loops(space_of(path, axes), loops_on(loop).size() - 1)) {
    if (uses_any(repeating, reducing)) continue;
    throw Refusal{find_loop(function, repeating.name()).back(),
                  fmt::format("different iterations of {} may compute the same element of {} afresh",
                              repeating.name(), block.name),
                  "decompose at a loop further in"};
  }
}

/// The initialiser of the block at `path` as a block, in copies of the spatial loops from `depth` inward.
Stmt init_nest(const Path& path, size_t depth, const std::string& name, Names& names) {
  const Block& block = *path.back().as<Block>();
  const std::vector<Sweep> reducing = reduce_loops(path);
  std::vector<Expr> guards = conjuncts(block.predicate);
  std::erase_if(guards, [&](const Expr& guard) { return uses_any(guard, reducing); });
  Stmt nest =
      with_fresh_axes({name, axes_of(block, AxisKind::Spatial), predicate_of(guards), {}, block.init});

  const std::vector<Stmt> loops = loops_on(path);
  for (size_t i = loops.size(); i-- > depth;) {
    For loop = *loops[i].as<For>();
    if (!uses(nest, loop.var)) continue;
    const Var original = std::exchange(loop.var, names.loop(loop.var.name() + "_init"));
    loop.body = substitute(nest, {{original, loop.var}});
    nest = std::move(loop);
  }
  return nest;
}

BlockRef reduction_along(const Stmt& loop) {
  std::vector<BlockRef> found;
  visit(loop, [&](const Stmt& part) {
    const auto* block = part.as<Block>();
    if (block && walks(*loop.as<For>(), *block, AxisKind::Reduce)) found.push_back({block->name});
  });
  if (found.size() == 1) return found[0];
  throw Refusal{loop, fmt::format("{} blocks reduce along {}, not one", found.size(), describe(loop)),
                "choose a loop over a reduce axis of one block"};
}

/// Gives a reduction one axis for each of its reduction loops, with `factored` a spatial one. Their guards
/// move into the body, so that every partial result is initialised even if nothing is added to it.
Block with_loops_as_axes(const Path& path, const For& factored, Update& update) {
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
  Expr& condition = update.assignment.condition;
  if (condition && condition->touches_data && !inside.empty()) {
    condition = if_else(all_of(inside), substitute(condition, old_axes), boolean(false));
  } else {
    if (condition) inside.push_back(substitute(condition, old_axes));
    condition = predicate_of(inside);
  }
  update.term = substitute(update.term, old_axes);
  partial.predicate = predicate_of(outside);
  return partial;
}

/// The loop in which partial results are combined: the innermost that the reduction shares with other
/// statements, outside its own reduction loops.
std::string combining_loop(const Function& function, const Path& path) {
  const Block& block = *path.back().as<Block>();
  const auto first_reducing = std::ranges::find_if(path, [&](const Stmt& part) {
    return part.as<For>() && walks(*part.as<For>(), block, AxisKind::Reduce);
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
    check_hoisting(function, path, loop_path);
    Names names(function);
    step.results = {names.block(block.name + "_init")};
    const Stmt init = init_nest(path, loops_on(loop_path).size() - 1, step.results[0], names);
    Block update = *path.back().as<Block>();
    update.init = {};
    const Stmt updates = replace(Path(path.begin() + std::ssize(loop_path) - 1, path.end()), update);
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
    std::optional<Update> update = as_update(total.body);
    std::optional<Assignment> combination = as_assignment(total.init);
    if (!update || !combination) {
      throw Refusal{path.back(), total.name + " is not a plain sum, product, minimum or maximum",
                    "write it as an initialiser and `b[i] = b[i] + term`, where the term does not read b"};
    }

    Names names(function);
    Block partial = with_loops_as_axes(path, *factored.as<For>(), *update);
    partial.name = names.block(total.name + "_partial");
    total.axes = axes_of(partial, AxisKind::Spatial);
    const Buffer parts =
        add_temporary(function, names.buffer(result->name + "_partial"), result->dtype, total.axes, "global");
    const std::vector<Expr> part = variables_of(total.axes);
    partial.init = Store{parts, part, identity_of(update->op, result->dtype)};
    update->assignment.store = {parts, part, tir::apply(update->op, {parts(part), update->term})};
    partial.body = update->assignment.to_statement();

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
