#include "plan/algorithms/online_softmax.h"

#include <cmath>

namespace ingot::plan {
namespace {

using Elements = graph::Attention::Elements;

/// The values that are reduced together.
enum Component : uint8_t { kSum, kTotal, kPeak };

/// The side with the lower peak is scaled down to the other's.
std::vector<Expr> combine_tiles(const std::vector<Expr>& so_far, const std::vector<Expr>& tile) {
  const Expr& before = so_far[kPeak];
  const Expr& peak = tile[kPeak];
  // Where both are masked out, the difference would be NaN.
  const Expr scale =
      apply(Op::Exp, {select(equal(before, peak), like(peak, 0), -apply(Op::Abs, {before - peak}))});
  const auto add = [&](Component value) {
    return select(before < peak, so_far[value] * scale + tile[value], so_far[value] + tile[value] * scale);
  };
  return {add(kSum), add(kTotal), maximum(before, peak)};
}

/// The condition under which a score is minus infinity, whatever the product is.
Expr is_masked(const Expr& score, const Var& product) {
  if (!uses(score, product)) return equal(score, lowest(score.dtype()));
  const auto masks = [&](size_t operand) { return is_masked(score.operand(operand), product); };
  if (score.is(Op::Select) && !uses(score.operand(0), product))
    return select(score.operand(0), masks(1), masks(2));
  if (score.is(Op::Add)) return masks(0) | masks(1);
  return score.is(Op::Cast) && runtime::is_float(score.operand(0).dtype()) ? masks(0) : boolean(false);
}

/// Says, at [heads..., tile, run of queries], whether the run sees any key of the tile. Null unless there are
/// several tiles, and a mask that differs from query to query.
Draft::Element find_live_tiles(Draft& draft, const Elements& of, const KeyTiles& tiles, int64_t run) {
  const Var product("product", graph::accumulator_of(of.dtype));
  Indices head;
  while (head.size() < of.heads.size()) head.push_back(Var("head"));
  const Var query("query");
  const Var token("token");
  const Expr masked = simplify(is_masked(of.score(product, head, query, token), product));
  if (tiles.count.is_integer(1) || !uses(masked, query) || !uses(masked, token)) return {};

  // The heads that share a mask share the search.
  Shape masks = of.heads;
  for (size_t i = 0; i < masks.size(); ++i) masks[i] = uses(masked, head[i]) ? masks[i] : 1;
  const Shape runs{tiles.count, ceil_div(of.queries, run)};
  const StageRef seen =
      draft.reduce("seen", joined(masks, runs), Reducer::Max, {run, tiles.keys},
                   [&](const Indices& at, const Indices& within) {
                     Substitution point{{query, at.back() * run + within[0]},
                                        {token, rows_of(at) * tiles.keys + within[1]}};
                     for (size_t i = 0; i < head.size(); ++i) point[head[i]] = at[i];
                     return Guarded(cast(DType::U32, ~substitute(masked, point)),
                                    (point.at(query) < of.queries) & (point.at(token) < of.tokens));
                   });
  return [=](Indices at) {
    for (size_t i = 0; i < head.size(); ++i) at[i] = uses(masked, head[i]) ? at[i] : 0;
    return not_equal(seen(at), 0);
  };
}

}  // namespace

KeyTiles equal_key_tiles(Draft& draft, const Elements& of, int64_t most_keys) {
  const Expr count = draft.definition.size(ceil_div(of.tokens, most_keys));
  // The bound holds anyway, and tells lowering that sums over a tile are short.
  const Expr keys = draft.definition.size(ceil_div(of.tokens, maximum(count, 1)));
  return {count, simplify(minimum(keys, most_keys))};
}

OnlineSoftmax::OnlineSoftmax(Draft& draft, const Elements& of, const Options& options) {
  const KeyTiles& tiles = options.tiles;
  const DType dtype = graph::accumulator_of(of.dtype);
  const Shape rows = joined(of.heads, {tiles.count, of.queries});
  // The parts of indices that start with those of `rows`.
  const auto head = [&](const Indices& at) { return Indices(at.begin(), at.begin() + std::ssize(of.heads)); };
  const auto tile = [&](const Indices& at) { return at[of.heads.size()]; };
  const auto query = [&](const Indices& at) { return at[of.heads.size() + 1]; };
  const auto row = [&](const Indices& at) { return joined(head(at), {tile(at), query(at)}); };
  const auto of_key = [&](const Indices& at, const Expr& key, const std::function<Expr(const Expr&)>& element,
                          double beyond) {
    const Expr token = tile(at) * tiles.keys + key;
    const Expr value = element(token);
    return if_else(token < of.tokens, value, like(value, beyond));
  };

  const Draft::Element is_live =
      options.queries_that_skip > 0 ? find_live_tiles(draft, of, tiles, options.queries_that_skip) : nullptr;
  const auto live = [&](const Indices& at) {
    return is_live ? is_live(joined(head(at), {tile(at), floor_div(query(at), options.queries_that_skip)}))
                   : Expr();
  };

  const StageRef products = options.multiply(
      contraction_of(joined(rows, {tiles.keys}), of.depth, [&](const Indices& at, const Indices& k) {
        const Expr key =
            of_key(at, at.back(), [&](const Expr& token) { return of.key(head(at), token, k[0]); }, 0);
        return Guarded(cast(dtype, of.query(head(at), query(at), k[0])) * cast(dtype, key), live(at));
      }));
  // A tile that is skipped leaves its peak, total and part as they start, which is how masked keys would
  // leave them.
  const auto store_if_live = [&](const std::string& name, const Draft::Element& element) {
    const StageRef stage = draft.store(name, joined(rows, {tiles.keys}), element);
    draft.definition.latest().condition = live({stage.spatial.begin(), stage.spatial.end()});
    return stage;
  };
  const auto over_keys = [&](const std::string& name, Reducer reducer, const Draft::Element& element) {
    return draft.reduce(name, rows, reducer, {tiles.keys}, [&](const Indices& at, const Indices& key) {
      return Guarded(element(joined(at, key)), live(at));
    });
  };
  scores = store_if_live("scores", [&](const Indices& at) {
    return of_key(
        at, at.back(), [&](const Expr& token) { return of.score(products(at), head(at), query(at), token); },
        -INFINITY);
  });
  peak = over_keys("peak", Reducer::Max, scores);

  Draft::Element weight = [&](const Indices& at) {
    // A row of the tile that is all masked out weighs nothing, where -inf - -inf would spoil it.
    const Expr shift = select(equal(peak(row(at)), lowest(dtype)), constant(dtype, 0), peak(row(at)));
    return apply(Op::Exp, {scores(at) - shift});
  };
  if (options.stores_parts) weight = weights = store_if_live("weights", weight);
  total = over_keys("total", Reducer::Sum, weight);
  part = options.multiply(
      contraction_of(joined(rows, {of.width}), tiles.keys, [&](const Indices& at, const Indices& key) {
        const Expr value =
            of_key(at, key[0], [&](const Expr& token) { return of.value(head(at), token, at.back()); }, 0);
        // A GPU's instruction takes both factors as the model's type. Elsewhere this cast rounds nothing.
        return Guarded(cast(dtype, cast(of.dtype, weight(joined(row(at), key)))) * cast(dtype, value),
                       live(at));
      }));
  if (options.stores_parts) part = draft.store("part", part.buffer->shape, part);

  const Shape shape = joined(of.heads, {of.queries, of.width});
  const auto of_tile = [&](const Indices& at, const Indices& which) {
    const Indices place = joined(joined(head(at), which), {rows_of(at)});
    return std::vector{part(joined(place, {at.back()})), total(place), peak(place)};
  };
  if (!options.stores_parts || !tiles.count.is_integer(1)) {
    const graph::Combiner combiner{{constant(dtype, 0), constant(dtype, 0), lowest(dtype)}, combine_tiles};
    draft.definition.reduce(draft.kernel.unique("combined"), shape, combiner, {tiles.count}, of_tile);
    combined = draft.latest();
  }
  draft.definition.output(draft.definition.compute("attention", shape, [&](const Indices& at) {
    const auto whole = [&](Component value) {
      return combined ? combined(joined({int{value}}, at)) : of_tile(at, {0})[value];
    };
    // A softmax of nothing but masked keys is NaN, while no keys at all leave an empty sum.
    const Expr spoilt = select(of.tokens > 0, constant(dtype, NAN), constant(dtype, 0));
    const Expr factor =
        of.weight(select(whole(kTotal) > 0, 1 / whole(kTotal), spoilt), head(at), rows_of(at));
    return cast(of.dtype, select(equal(factor, 0), like(factor, 0), whole(kSum) * factor));
  }));
  result = draft.latest();
}

}  // namespace ingot::plan
