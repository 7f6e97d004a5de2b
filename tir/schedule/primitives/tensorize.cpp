// Primitives that make one operation of a whole tile.

#include <algorithm>
#include <utility>

#include "tir/lower/passes.h"
#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/analysis/intrinsic_match.h"
#include "tir/schedule/primitives/initializer.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"
#include "tir/text/printer.h"
#include "tir/text/syntax.h"

namespace ingot::tir {
namespace {

/// The ways to the outermost blocks inside a loop.
std::vector<Path> blocks_within(const Function& function, const Stmt& loop) {
  std::vector<Path> blocks;
  visit_paths(function.body, [&](const Path& path) {
    if (path.back().as<Block>() && to_outer_block(path).size() == path.size() && passes_through(path, loop))
      blocks.push_back(path);
  });
  return blocks;
}

/// What the loop that ends `outer` is to a tile inside it. Later primitives trust the answer.
AxisKind kind_of(const Function& function, const Path& outer, const std::vector<Path>& blocks) {
  const For& loop = *outer.back().as<For>();
  const bool reduces = std::ranges::any_of(
      blocks, [&](const Path& block) { return drives(loop, *block.back().as<Block>(), AxisKind::Reduce); });
  for (const Dependence& dependence : dependences_within(function, outer)) {
    const bool is_ours = std::ranges::any_of(blocks, [&](const Path& block) {
      return std::ranges::count(buffers_of(block.back(), Access::Kind::Write), dependence.buffer) != 0;
    });
    if (!is_ours || (reduces ? dependence.is_reduction_along(loop) : !dependence.is_carried_by(loop)))
      continue;
    throw Refusal{outer.back(),
                  fmt::format("{} is neither spatial nor a reduction for {}", describe(outer.back()),
                              dependence.buffer->name),
                  "choose a loop further out"};
  }
  return reduces ? AxisKind::Reduce : AxisKind::Spatial;
}

/// Takes the guards that use none of the nest's own loops off its one block.
Expr take_outer_guards(Stmt& nest, Stmt& init) {
  const PerfectNest perfect(nest);
  if (!perfect.inside.as<Block>()) return {};
  std::vector<Expr> outer = conjuncts(perfect.inside.as<Block>()->predicate);
  std::erase_if(outer, [&](const Expr& guard) {
    const auto is_used = [&](const For& loop) { return uses(guard, loop.var); };
    return guard->touches_data || std::ranges::any_of(perfect.loops, is_used);
  });
  const auto strip = [&](const Stmt& part) -> Stmt {
    if (!part.as<Block>()) return part;
    Block block = *part.as<Block>();
    std::vector<Expr> guards = conjuncts(block.predicate);
    std::erase_if(guards, [&](const Expr& guard) { return std::ranges::count(outer, guard) != 0; });
    block.predicate = predicate_of(guards);
    return block;
  };
  nest = rewrite(nest, strip);
  if (init) init = rewrite(init, strip);
  return predicate_of(outer);
}

/// A block around the loop that ends `path`. The initialiser of a reduction inside becomes the new block's
/// own if the reduction goes on outside, or if `always_separate` says so.
Block blockized(const Function& function, const Path& path, bool always_separate, Names& names) {
  const std::vector<Path> blocks = blocks_within(function, path.back());
  if (blocks.empty() || !std::ranges::all_of(path, is_loop_or_sequence)) {
    throw Refusal{path.back(),
                  fmt::format("{} holds no block, or has more than loops around it", describe(path.back())),
                  "choose a loop of a block"};
  }
  Block tile{names.block(blocks.back().back().as<Block>()->name + "_tile"), {}, {}, {}, path.back()};
  const std::vector<Sweep> outside = space_of(Path(path.begin(), path.end() - 1)).loops;
  for (const Path& inner : blocks) {
    const auto is_outside = [&](const Sweep& loop) { return uses_any(loop.var, outside); };
    const bool goes_on = std::ranges::any_of(reduce_loops(inner), is_outside);
    if (!inner.back().as<Block>()->init || !(goes_on || always_separate)) continue;
    if (tile.init)
      throw Refusal{inner.back(), "two reductions go on outside the loop", "use decompose_reduction first"};
    const SeparatedReduction parts = separate_initializer(function, inner, path, names);
    tile.init = parts.init;
    tile.body = parts.updates;
  }
  tile.predicate = take_outer_guards(tile.body, tile.init);

  for (Path outer(path.begin(), path.end() - 1); !outer.empty(); outer.pop_back()) {
    const auto* loop = outer.back().as<For>();
    if (!loop || !(uses(tile.body, loop->var) || uses(tile.init, loop->var))) continue;
    if (uses_any(loop->extent, outside)) {
      throw Refusal{outer.back(),
                    fmt::format("the extent of {} varies, so it cannot be an axis", describe(outer.back())),
                    "choose a loop further out"};
    }
    tile.axes.insert(tile.axes.begin(),
                     {loop->var, loop->extent, kind_of(function, outer, blocks), loop->var});
  }
  return with_fresh_axes(tile);
}

/// The sizes of an implementation, strides included, in the program's terms.
Substitution sizes_of(const Function& implementation, const IntrinsicMatch& match) {
  Substitution sizes;
  for (const Var& size : implementation.sizes) {
    if (match.sizes.contains(size.name())) sizes[size] = match.sizes.at(size.name());
  }
  for (const Buffer& parameter : implementation.parameters) {
    if (!match.windows.contains(parameter->name)) continue;
    const auto& [buffer, origin] = match.windows.at(parameter->name);
    for (size_t i = 0; i < parameter->strides.size(); ++i) {
      const std::vector<Expr> first(buffer.rank(), 0);
      std::vector<Expr> next = first;
      next[buffer.rank() - parameter.rank() + i] = 1;
      if (parameter->strides[i].is(Op::Variable))
        sizes[parameter->strides[i]] = distance(address_of(buffer, first), address_of(buffer, next));
    }
  }
  return sizes;
}

/// An implementation as loops, with its temporaries as allocations of the sizes that hold here.
Stmt with_own_memory(const Function& implementation, const Substitution& sizes) {
  Stmt body = remove_blocks(implementation).body;
  for (const Buffer& temporary : implementation.temporaries) body = Allocate{temporary, body};
  return rewrite(substitute(body, sizes), [&](const Stmt& part) -> Stmt {
    const auto* allocation = part.as<Allocate>();
    if (!allocation) return part;
    BufferInfo info = *allocation->buffer;
    info.shape = simplify(substitute(info.shape, sizes));
    const Buffer own(std::move(info));
    return Allocate{own, rewrite_accesses(allocation->body, [&](Access& access) {
                      if (access.buffer == allocation->buffer) access.buffer = own;
                    })};
  });
}

void check_is_matched(const Function& implementation, const IntrinsicMatch& match,
                      const Substitution& sizes) {
  const auto refuse = [&](const std::string& name) {
    throw Refusal{
        {},
        fmt::format("{} uses {}, which the part that it implements does not", implementation.name, name),
        "an initialiser has only the spatial sizes, and each part only its own buffers"};
  };
  for (const Var& size : implementation.sizes) {
    if (!sizes.contains(size) && uses(implementation.body, size)) refuse(size.name());
  }
  for (const Access& access : accesses_of(implementation.body)) {
    if (std::ranges::count(implementation.parameters, access.buffer) != 0 &&
        !match.windows.contains(access.buffer->name))
      refuse(access.buffer->name);
  }
}

/// The implementation, in place of the nest that it was matched with.
Stmt instantiated(const Function& implementation, const IntrinsicMatch& match, const Stmt& nest,
                  Names& names) {
  const Substitution sizes = sizes_of(implementation, match);
  check_is_matched(implementation, match, sizes);
  Stmt body = rewrite_accesses(with_own_memory(implementation, sizes), [&](Access& access) {
    if (std::ranges::count(implementation.parameters, access.buffer) == 0) return;
    const auto& [buffer, origin] = match.windows.at(access.buffer->name);
    std::vector<Expr> indices = origin;
    const size_t leading = origin.size() - access.indices.size();
    for (size_t i = leading; i < origin.size(); ++i)
      indices[i] = tidy(origin[i] + access.indices[i - leading], {});
    access = {buffer, indices, access.kind};
  });
  visit(body, [&](const Stmt& part) {
    const auto* loop = part.as<For>();
    if (!loop || loop->kind == LoopKind::Serial || loop->kind == LoopKind::Parallel ||
        loop->extent.is_integer())
      return;
    throw Refusal{{},
                  fmt::format("{} of {} would have the extent {}, not a constant", describe(part),
                              implementation.name, to_string(loop->extent)),
                  "use tiles that divide the loops, or pad_axis"};
  });
  if (const auto* call = body.as<Call>())
    return Call{call->function, call->arguments, remove_blocks({.body = nest}).body};
  return names.renamed(body);
}

/// Whether a block does the work of an initialiser rather than of an update.
bool only_initializes(const Block& block, const Intrinsic& intrinsic) {
  return !is_reduction(block) && PerfectNest(intrinsic.description.body).inside.as<Block>()->init;
}

}  // namespace

BlockRef Schedule::blockize(const LoopRef& loop) {
  BlockRef tile{apply({"blockize", {loop.name}}, [&](Function& function, Step& step) {
    const Path path = find_loop(function, loop.name);
    Names names(function);
    const Block block = blockized(function, path, false, names);
    function.body = replace(path, block);
    step.results = {block.name};
  })[0]};
  mark_irregular(find_block(function_, tile.name).back());
  return tile;
}

BlockRef Schedule::tensorize(const LoopRef& loop, const Intrinsic& intrinsic) {
  verify(intrinsic);
  const Step call{"tensorize", {loop.name, spelled(intrinsic.name)}, {}, {}, to_string(intrinsic)};
  BlockRef made{apply(call, [&](Function& function, Step& step) {
    const Path path = find_loop(function, loop.name);
    const Stmt inside = PerfectNest(path.back()).inside;
    if (!inside.as<Block>()) {
      throw Refusal{path.back(),
                    fmt::format("{} is not a perfect nest around one block", describe(path.back())),
                    "choose a loop further in, or place the other blocks further out"};
    }
    Names names(function);
    Block tile = blockized(function, path, true, names);
    Analyzer analyzer;
    for (const Axis& axis : tile.axes) analyzer.bind(axis.var, axis.extent);
    const auto initializer = [&](const Stmt& nest) {
      if (!intrinsic.initializer) {
        throw Refusal{inside, fmt::format("{} does not implement an initialiser", intrinsic.name),
                      "add one, or move the program's away with decompose_reduction"};
      }
      return instantiated(*intrinsic.initializer, match_initializer(nest, intrinsic.description, analyzer),
                          nest, names);
    };
    try {
      tile.body =
          only_initializes(*inside.as<Block>(), intrinsic)
              ? initializer(tile.body)
              : instantiated(intrinsic.update, match_update(tile.body, intrinsic.description, analyzer),
                             tile.body, names);
      if (tile.init) tile.init = initializer(tile.init);
    } catch (Refusal& refusal) {
      refusal.culprit = inside;
      throw;
    }
    if (!is_reduction(tile)) tile.body = sequence({std::exchange(tile.init, {}), tile.body});
    function.body = replace(path, tile);
    step.results = {tile.name};
  })[0]};
  mark_irregular(find_block(function_, made.name).back());
  return made;
}

}  // namespace ingot::tir
