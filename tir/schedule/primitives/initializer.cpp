#include "tir/schedule/primitives/initializer.h"

#include <algorithm>
#include <utility>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/determination.h"
#include "tir/schedule/analysis/flow.h"
#include "tir/schedule/error.h"
#include "tir/schedule/primitives/placement.h"

namespace ingot::tir {
namespace {

/// Checks that nothing else in the loop would notice the initialiser running early.
void check_neighbours(const Function& function, const Stmt& block, const Stmt& loop) {
  const std::vector<Buffer> results = buffers_of(block.as<Block>()->init, Access::Kind::Write);
  const std::vector<Buffer> inputs = inputs_of(block.as<Block>()->init);
  for (const Use& use : uses_in(function.body)) {
    if (!passes_through(use.path, loop) || passes_through(use.path, block)) continue;
    const bool writes_input = use.writes() && std::ranges::count(inputs, use.buffer) != 0;
    if (!writes_input && std::ranges::count(results, use.buffer) == 0) continue;
    throw Refusal{
        use.owner(),
        fmt::format("{} uses {} inside {}", describe(use.owner()), use.buffer->name, describe(loop)),
        "choose a loop further in"};
  }
}

/// Checks that within the loop, only the reduction loops come back to an element.
void check_visited_once(const Function& function, const Path& path, size_t depth) {
  const Block& block = *path.back().as<Block>();
  const Space space = space_of(path, variables_of(axes_of(block, AxisKind::Spatial)));
  for (const Var& variable : undetermined_loops(space, depth)) {
    const Stmt loop = find_loop(function, variable.name()).back();
    if (drives(*loop.as<For>(), block, AxisKind::Reduce) &&
        !drives(*loop.as<For>(), block, AxisKind::Spatial))
      continue;
    throw Refusal{loop,
                  fmt::format("different iterations of {} may compute the same element of {} afresh",
                              variable.name(), block.name),
                  "choose a loop further in"};
  }
}

Stmt init_nest(const Path& path, size_t depth, const std::string& name, Names& names) {
  const Block& block = *path.back().as<Block>();
  const std::vector<Sweep> reducing = reduce_loops(path);
  std::vector<Expr> guards = conjuncts(block.predicate);
  // A guard on the reduction must not stop the initialiser: the reduction may be empty.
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

}  // namespace

SeparatedReduction separate_initializer(const Function& function, const Path& path, const Path& loop,
                                        Names& names) {
  Block update = *path.back().as<Block>();
  if (!update.init)
    throw Refusal{path.back(), update.name + " has no initialiser", "a reduction is decomposed only once"};
  if (!passes_through(path, loop.back()) ||
      !std::all_of(path.begin() + std::ssize(loop), path.end() - 1, is_loop_or_sequence)) {
    throw Refusal{loop.back(),
                  fmt::format("{} is not one of the loops of {}", describe(loop.back()), update.name),
                  "choose a loop around the block"};
  }
  const size_t depth = loops_on(loop).size() - 1;
  check_neighbours(function, path.back(), loop.back());
  check_visited_once(function, path, depth);

  const std::string name = names.block(update.name + "_init");
  update.init = {};
  return {init_nest(path, depth, name, names),
          replace(Path(path.begin() + std::ssize(loop) - 1, path.end()), update), name};
}

}  // namespace ingot::tir
