#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/names.h"
#include "tir/schedule/primitives/loop_editing.h"
#include "tir/schedule/primitives/placement.h"
#include "tir/schedule/schedule.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// Drops the guards of blocks that the ranges of the loops make true.
Stmt without_needless_guards(const Stmt& statement, Analyzer& analyzer) {
  if (statement.as<Block>()) {
    Block block = *statement.as<Block>();
    std::vector<Expr> guards = conjuncts(block.predicate);
    std::erase_if(guards, [&](const Expr& guard) { return analyzer.can_prove(guard); });
    block.predicate = predicate_of(guards);
    return block;
  }
  const Analyzer::Scope scope(analyzer);
  if (const auto* loop = statement.as<For>(); loop && !loop->extent->touches_data)
    analyzer.bind(loop->var, loop->extent);
  return map_children(statement, [&](const Stmt& child) { return without_needless_guards(child, analyzer); });
}

/// A second copy of a loop's body, with names of its own. The first copy starts the reductions along the
/// loop.
Stmt second_copy(const For& loop, Names& names) {
  return rewrite(loop.body, [&](const Stmt& part) -> Stmt {
    if (const auto* inner = part.as<For>()) {
      For copy = *inner;
      copy.var = names.loop(inner->var.name() + "_tail");
      copy.body = substitute(copy.body, {{inner->var, copy.var}});
      return copy;
    }
    if (!part.as<Block>()) return part;
    Block copy = with_fresh_axes(*part.as<Block>());
    copy.name = names.block(copy.name + "_tail");
    if (drives(loop, copy, AxisKind::Reduce)) copy.init = {};
    return copy;
  });
}

/// Gives `copy` its own version of each temporary that lives within `loop`, so that both stay that small.
Stmt with_own_temporaries(Function& function, const Stmt& loop, Stmt copy, Names& names) {
  for (const Buffer& buffer : buffers_of(loop, Access::Kind::Write)) {
    const auto is_inside = [&](const Use& use) { return passes_through(use.path, loop); };
    if (!is_temporary(function, buffer) || !std::ranges::all_of(uses_in(function.body, buffer), is_inside))
      continue;
    BufferInfo info = *buffer;
    info.name = names.value(info.name + "_tail");
    const Buffer twin = function.temporaries.emplace_back(std::move(info));
    copy = rewrite_accesses(copy, [&](Access& access) {
      if (access.buffer == buffer) access.buffer = twin;
    });
  }
  return copy;
}

}  // namespace

std::pair<LoopRef, LoopRef> Schedule::partition(const LoopRef& loop, const Expr& point) {
  const std::vector<std::string> made =
      apply({"partition", {loop.name, to_string(point)}}, [&](Function& function, Step& step) {
        const Path path = find_loop(function, loop.name);
        const For& whole = serial_loop(path.back());
        check_extent_is_known(path.back());
        const Expr start = simplify(value_of(point));
        if (!is_formula_of_sizes(start, function) || !Analyzer().can_prove(start >= 0)) {
          throw Refusal{path.back(), fmt::format("the point {} is not known to be a size", to_string(point)),
                        "use a constant that is not negative, or a formula of the sizes such as n // 8 * 8"};
        }
        Names names(function);
        For head = whole;
        For tail = whole;
        head.extent = simplify(minimum(start, whole.extent));
        tail.extent = simplify(maximum(whole.extent - start, 0));
        tail.var = names.loop(loop.name + "_tail");
        if (head.extent.is_integer(0) || tail.extent.is_integer(0)) {
          throw Refusal{path.back(), "one of the two parts would be empty",
                        "choose a point between zero and the extent"};
        }
        Analyzer analyzer = space_of(Path(path.begin(), path.end() - 1)).ranges();
        const Stmt copy = with_own_temporaries(function, path.back(), second_copy(whole, names), names);
        tail.body = rebind(copy, {{whole.var, tail.var + start}}, analyzer);
        function.body = replace(path, without_needless_guards(sequence({head, tail}), analyzer));
        step.results = {loop.name, tail.var.name()};
      });
  for (const std::string& part : made) mark_irregular(find_loop(function_, part).back());
  return {{made[0]}, {made[1]}};
}

}  // namespace ingot::tir
