// Primitives that reshape a loop nest.

#include <algorithm>

#include "tir/ir/limits.h"
#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/analysis/dependence.h"
#include "tir/schedule/names.h"
#include "tir/schedule/primitives/loop_editing.h"
#include "tir/schedule/schedule.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// Makes a statement do nothing unless `condition` holds.
Stmt guarded(const Stmt& statement, const Expr& condition) {
  if (statement.as<Prefetch>() && accesses_of(statement).size() == 1) return statement;
  if (statement.as<Block>()) {
    Block block = *statement.as<Block>();
    if (block.predicate && block.predicate->touches_data) return If{condition, statement};
    block.predicate = block.predicate ? block.predicate & condition : condition;
    return block;
  }
  const auto* loop = statement.as<For>();
  if (!statement.as<Sequence>() && !(loop && !loop->extent->touches_data)) return If{condition, statement};
  return map_children(statement, [&](const Stmt& child) { return guarded(child, condition); });
}

void check_factor(const Function& function, const Stmt& loop, const Expr& factor) {
  if (is_formula_of_sizes(factor, function)) {
    Analyzer analyzer;
    analyzer.assume(loop.as<For>()->extent > 0);
    if (analyzer.can_prove(factor > 0) && !analyzer.can_prove(factor > kLargestFactor)) return;
  }
  throw Refusal{loop, fmt::format("the factor {} is not known to be a positive size", to_string(factor)),
                "use a positive constant, or a formula of the sizes such as max(n / 4, 1)"};
}

/// Checks that `inner` is all that `outer` holds.
void check_directly_nested(const Stmt& outer, const Stmt& inner) {
  if (outer.as<For>()->body.get() == inner.get()) return;
  throw Refusal{
      outer, fmt::format("{} holds something other than just {}", describe(outer), describe(inner)),
      "name loops of one perfect nest, and reshape it before placing blocks or prefetches between them"};
}

void check_extent_ignores(const Stmt& loop, const For& other) {
  if (!uses(loop.as<For>()->extent, other.var)) return;
  throw Refusal{loop, fmt::format("the extent of {} depends on {}", describe(loop), other.var.name()),
                "keep it a separate loop inside that one"};
}

/// An initialiser goes before the reduction loops, so a loop must either be one of them or not.
void check_unmixed(const std::vector<Stmt>& loops) {
  visit(loops.back(), [&](const Stmt& part) {
    const auto* block = part.as<Block>();
    if (!block || !block->init) return;
    const Stmt* seen[2] = {};
    for (const Stmt& loop : loops) {
      if (!loop.as<For>()->extent.is_integer(1))
        seen[drives(*loop.as<For>(), *block, AxisKind::Reduce) ? 1 : 0] = &loop;
    }
    if (!seen[0] || !seen[1]) return;
    throw Refusal{*seen[1],
                  fmt::format("{} reduces along {} but not along {}", block->name, describe(*seen[1]),
                              describe(*seen[0])),
                  "fuse spatial and reduction loops separately, or use decompose_reduction first"};
  });
}

/// Two negative extents would multiply to a positive one.
Expr trip_count(const For& loop) {
  return Analyzer().can_prove(loop.extent >= 0) ? loop.extent : maximum(loop.extent, 0);
}

/// Checks the product of the constant extents, before it could wrap around.
void check_trip_count(const std::vector<Stmt>& nest) {
  double count = 1;
  for (const Stmt& loop : nest) {
    const Expr extent = simplify(loop.as<For>()->extent);
    if (extent.is_integer()) count *= static_cast<double>(extent.integer());
  }
  if (count <= static_cast<double>(kLargestSize)) return;
  throw Refusal{nest.front(), fmt::format("the fused loop would have more than {} iterations", kLargestSize),
                "fuse fewer loops"};
}

/// The value of each of a nest's loops, given one loop over all its iterations.
Substitution unfused(const std::vector<Stmt>& nest, const Var& fused) {
  Substitution values;
  std::vector<Sweep> loops;
  for (const Stmt& statement : nest) {
    const For& loop = *statement.as<For>();
    values[loop.var] = 0;
    if (!loop.extent.is_integer(1)) loops.push_back({loop.var, trip_count(loop)});
  }
  if (loops.empty()) values[nest.front().as<For>()->var] = fused;
  Expr rest = fused;
  for (size_t i = loops.size(); i-- > 0;) {
    values[loops[i].var] = i == 0 ? rest : floor_mod(rest, loops[i].extent);
    rest = floor_div(rest, loops[i].extent);
  }
  return values;
}

/// Checks that iterations that touch the same element keep their order, or are updates that commute.
void check_order(const Function& function, const Path& outermost, const std::vector<Stmt>& before,
                 const std::vector<Stmt>& after) {
  for (const Dependence& dependence : dependences_within(function, outermost)) {
    const auto carriers = [&](std::vector<Stmt> loops) {
      std::erase_if(loops, [&](const Stmt& loop) { return !dependence.is_carried_by(*loop.as<For>()); });
      return loops;
    };
    const std::vector<Stmt> old_order = carriers(before);
    const std::vector<Stmt> new_order = carriers(after);
    const auto [overtaken, overtaking] =
        std::ranges::mismatch(old_order, new_order, {}, &Stmt::get, &Stmt::get);
    if (overtaken == old_order.end()) continue;
    const auto* block = dependence.reduction.as<Block>();
    const auto commutes = [&](const Stmt& loop) {
      return !block->init || drives(*loop.as<For>(), *block, AxisKind::Reduce);
    };
    if (block && std::ranges::all_of(old_order, commutes)) continue;
    throw Refusal{
        *overtaking,
        fmt::format("moving {} outside {} may change the order in which an element of {} is written and read",
                    describe(*overtaking), describe(*overtaken), dependence.buffer->name),
        "keep these two loops in their order"};
  }
}

}  // namespace

std::pair<LoopRef, LoopRef> Schedule::split(const LoopRef& loop, const Expr& factor, Tail tail) {
  Step call{"split", {loop.name, to_string(factor)}};
  if (tail == Tail::Peel) call.arguments.emplace_back("peel");
  const std::vector<std::string> made = apply(std::move(call), [&](Function& function, Step& step) {
    const Path path = find_loop(function, loop.name);
    For whole = serial_loop(path.back());
    check_extent_is_known(path.back());
    check_factor(function, path.back(), value_of(factor));

    Names names(function);
    const Expr size = simplify(value_of(factor));
    const Sweep outer{names.loop(loop.name + "0"),
                      without_negative_constant(simplify(ceil_div(whole.extent, size)))};
    const Sweep inner{names.loop(loop.name + "1"), size};
    Analyzer analyzer = space_of(path).ranges();
    analyzer.bind(outer.var, outer.extent);
    analyzer.bind(inner.var, inner.extent);
    const Expr position = tidy(outer.var * size + inner.var, analyzer);
    Stmt body = rebind(whole.body, {{whole.var, position}}, analyzer);
    if (!analyzer.can_prove(position < whole.extent)) {
      body = guarded(body, position < whole.extent);
      if (tail == Tail::Peel) whole.annotations[kPeelAnnotation] = "1";
    }
    function.body = replace(
        path, For{outer.var, outer.extent, For{inner.var, inner.extent, body}, {}, {}, whole.annotations});
    step.results = {outer.var.name(), inner.var.name()};
  });
  return {{made[0]}, {made[1]}};
}

LoopRef Schedule::fuse(const std::vector<LoopRef>& loops) {
  return {apply({"fuse", names_of(loops)}, [&](Function& function, Step& step) {
    if (loops.empty()) throw Refusal{{}, "there is nothing to fuse", "name the loops, outermost first"};
    const Path path = find_loop(function, loops[0].name);
    std::vector<Stmt> nest;
    For fused{{}, 1};
    std::string name;
    for (const LoopRef& each : loops) {
      const Stmt statement = find_loop(function, each.name).back();
      const For& loop = serial_loop(statement);
      check_extent_is_known(statement);
      if (!nest.empty()) check_directly_nested(nest.back(), statement);
      for (const Stmt& outer : nest) check_extent_ignores(statement, *outer.as<For>());
      nest.push_back(statement);
      name += (name.empty() ? "" : "_") + each.name;
      fused.extent = fused.extent * trip_count(loop);
      fused.annotations.insert(loop.annotations.begin(), loop.annotations.end());
    }
    step.results = {name};
    if (nest.size() == 1) return;
    check_unmixed(nest);
    check_trip_count(nest);

    fused.var = Names(function).loop(name);
    fused.extent = simplify(fused.extent);
    Analyzer analyzer = space_of(path).ranges();
    analyzer.bind(fused.var, fused.extent);
    fused.body = rebind(nest.back().as<For>()->body, unfused(nest, fused.var), analyzer);
    function.body = replace(path, fused);
    step.results = {fused.var.name()};
  })[0]};
}

void Schedule::reorder(const std::vector<LoopRef>& loops) {
  apply({"reorder", names_of(loops)}, [&](Function& function, Step&) {
    if (loops.empty()) return;
    std::vector<Path> paths;
    std::vector<Stmt> wanted;
    for (const LoopRef& loop : loops) {
      paths.push_back(find_loop(function, loop.name));
      wanted.push_back(paths.back().back());
      if (std::ranges::count(loops, loop) > 1)
        throw Refusal{wanted.back(), loop.name + " is named twice", "name each loop once"};
    }
    std::ranges::sort(paths, {}, &Path::size);
    for (const Stmt& loop : wanted) {
      if (passes_through(paths.back(), loop)) continue;
      throw Refusal{loop, fmt::format("{} is not around {}", describe(loop), describe(paths.back().back())),
                    "name loops of one nest"};
    }
    const std::vector<Stmt> before =
        loops_on(Path(paths.back().begin() + std::ssize(paths.front()) - 1, paths.back().end()));
    for (size_t i = 1; i < before.size(); ++i) check_directly_nested(before[i - 1], before[i]);

    std::vector<Stmt> after = before;
    auto next = wanted.begin();
    for (Stmt& place : after) {
      if (passes_through(wanted, place)) place = *next++;
    }
    Stmt body = before.back().as<For>()->body;
    for (size_t i = after.size(); i-- > 0;) {
      check_extent_is_known(after[i]);
      for (size_t inner = i + 1; inner < after.size(); ++inner)
        check_extent_ignores(after[i], *after[inner].as<For>());
      For loop = *after[i].as<For>();
      loop.body = body;
      body = std::move(loop);
    }
    check_order(function, paths.front(), before, after);
    function.body = replace(paths.front(), body);
    // The loops outside run the same instances as before.
    visit_paths(function.body, [&](const Path& path) {
      const bool is_moved = passes_through(path, body) && path.size() <= paths.back().size();
      if (is_moved && path.back().as<For>()) check_loop_kind(function, path);
    });
  });
}

}  // namespace ingot::tir
