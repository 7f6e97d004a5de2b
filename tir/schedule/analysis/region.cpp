#include "tir/schedule/analysis/region.h"

#include <algorithm>

#include "tir/schedule/analysis/block_shape.h"
#include "tir/schedule/error.h"

namespace ingot::tir {
namespace {

/// Separates the terms of a sum that `loops` do not change from the others.
std::pair<Expr, Expr> outer_and_inner(const Expr& sum, std::span<const Sweep> loops) {
  const Polynomial whole(sum);
  Polynomial inner;
  for (const Polynomial::Term& term : whole.terms()) {
    if (std::ranges::any_of(term.atoms, [&](const Expr& atom) { return uses_any(atom, loops); }))
      inner = inner + term;
  }
  return {(whole - inner).to_expr(), inner.to_expr()};
}

/// The space of one index, with the guards of uneven inner splits taken into the loops.
Space index_space(const Use& use, size_t dimension, size_t depth) {
  Space space = space_of(use.path, {use.indices[dimension]});
  // The guard at the edge of a block's domain is left out, so that a padded producer gets whole tiles.
  std::vector<Expr> edges;
  if (const auto* block = use.owner().as<Block>()) {
    for (const Axis& axis : block->axes) edges.push_back(axis.binding < axis.extent);
  }
  const std::span<const Sweep> outer(space.loops.data(), depth);
  std::erase_if(space.conditions, [&](const Expr& condition) {
    const std::vector<Var> variables = variables_of(condition);
    const bool is_relevant =
        std::ranges::any_of(variables, [&](const Var& variable) { return uses(space.values[0], variable); });
    return !is_relevant || uses_any(condition, outer) || std::ranges::count(edges, condition) != 0;
  });
  return space.conditions.empty() ? space : untangled(std::move(space), depth);
}

/// A constant that is at least `extent`, and not much more, if there is one.
Expr steady(const Expr& extent, const Space& outside, const Analyzer& analyzer) {
  if (!uses_any(extent, outside.loops)) return extent;
  Substitution origin;
  for (const Sweep& loop : outside.loops) origin[loop.var] = 0;
  const int64_t first = analyzer.bounds(analyzer.simplify(substitute(extent, origin))).max;
  if (first > kLargestUsefulBound) return extent;
  for (const int64_t candidate : {first, first + 1}) {
    if (analyzer.can_prove(extent <= candidate)) return candidate;
  }
  return extent;
}

}  // namespace

std::optional<Span> touched_span(const std::vector<Use>& uses, size_t dimension, const Path& scope) {
  const Space outside = space_of(scope);
  const Analyzer analyzer = outside.ranges();
  const size_t depth = outside.loops.size();
  // What the inner loops leave alone is kept as it is written, and only the offsets from it are bounded.
  Expr base;
  std::optional<Interval> offsets;
  for (const Use& use : uses) {
    const Space space = index_space(use, dimension, depth);
    if (space.values[0]->touches_data || space.values[0].lanes() != 1) return std::nullopt;
    const Expr index = tidy(space.values[0], space.ranges());
    const std::vector<Sweep> inner = space.inner(depth);
    if (!base) base = outer_and_inner(index, inner).first;
    const std::optional<Interval> own = interval_of(Polynomial(index - base).to_expr(), inner, analyzer);
    if (!own || own->min->touches_data || own->max->touches_data) return std::nullopt;
    offsets = offsets ? hull(*offsets, *own, analyzer) : *own;
  }
  if (!offsets) return std::nullopt;
  const Expr extent = analyzer.simplify(offsets->max - offsets->min + 1);
  return Span{tidy(base + analyzer.simplify(offsets->min), analyzer), steady(extent, outside, analyzer)};
}

std::vector<Expr> shared_conditions(const std::vector<Use>& uses, const Path& scope) {
  std::optional<std::vector<Expr>> shared;
  for (const Use& use : uses) {
    const Space space = space_of(use.path);
    const std::vector<Sweep> inner = space.inner(loops_on(scope).size());
    if (!shared) shared = space.conditions;
    std::erase_if(*shared, [&](const Expr& condition) {
      return uses_any(condition, inner) || std::ranges::count(space.conditions, condition) == 0;
    });
  }
  return shared.value_or(std::vector<Expr>{});
}

Tile finished_tile(const Path& path, const Path& scope) {
  const Block& block = *path.back().as<Block>();
  for (const Stmt& loop : loops_on(scope)) {
    if (!drives(*loop.as<For>(), block, AxisKind::Reduce)) continue;
    throw Refusal{loop,
                  fmt::format("{} is not finished until {} ends, since it reduces along it", block.name,
                              describe(loop)),
                  "choose a loop further out, or reorder the reduction loops inward"};
  }
  const std::vector<Axis> axes = axes_of(block, AxisKind::Spatial);
  const std::vector<Sweep> reducing = reduce_loops(path);
  const size_t depth = loops_on(scope).size();
  Space space = space_of(path);
  space.values = bindings_of(block, AxisKind::Spatial);
  std::erase_if(space.conditions, [&](const Expr& condition) { return uses_any(condition, reducing); });
  space = untangled(std::move(space), depth);

  const Refusal scattered{
      scope.empty() ? path.back() : scope.back(),
      fmt::format("what {} computes {} is not known to be a dense box", block.name,
                  scope.empty() ? "in all" : "in one iteration of " + describe(scope.back())),
      "choose another loop, or reorder so that the inner parts of splits lie inside"};
  const std::vector<Sweep> inner = space.inner(depth);
  Tile tile;
  Substitution offsets;
  for (size_t i = 0; i < axes.size(); ++i) {
    const std::pair<Expr, Expr> parts = outer_and_inner(space.values[i], inner);
    if (parts.second.is_integer(0)) {
      tile.spans.push_back({parts.first, 1});
      continue;
    }
    const auto loop =
        std::ranges::find_if(inner, [&](const Sweep& each) { return each.var == parts.second; });
    if (loop == inner.end() || offsets.contains(loop->var)) throw scattered;
    tile.spans.push_back({parts.first, loop->extent});
    offsets[loop->var] = axes[i].var - parts.first;
  }
  for (const Expr& condition : space.conditions) tile.conditions.push_back(substitute(condition, offsets));
  const auto is_open = [&](const Expr& expr) { return expr->touches_data || uses_any(expr, inner); };
  if (std::ranges::any_of(tile.conditions, is_open)) throw scattered;
  if (std::ranges::any_of(tile.spans, is_open, &Span::extent)) throw scattered;
  return tile;
}

}  // namespace ingot::tir
