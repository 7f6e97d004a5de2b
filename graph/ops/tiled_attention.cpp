// Attention for a GPU, in two passes over tiles of scores. An online softmax would need only one, but it
// never has the final weights, which the steps after the softmax (a guard against NaN, a rounding, a mask)
// must be given.

#include "graph/ops/attention.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/tiled.h"
#include "tir/ir/hints.h"

namespace ingot::graph {
namespace {

constexpr int64_t kKeysInTile = 64;

Expr exp(const Expr& value) { return tir::apply(tir::Op::Exp, {value}); }

/// For each query and tile of keys, the peak of the scores and then the sum of exp(score - peak).
Buffer tile_statistics(Definition& definition, const Buffer& source) {
  const Buffer scores =
      definition.compute("scores", source->shape, [&](const Indices& at) { return widen(source(at)); });
  definition.keep_as("attention.scores");
  const Expr keys = scores->shape.back();
  const Shape tiles = joined(batch_of(scores->shape, 1), {tir::ceil_div(keys, kKeysInTile)});
  const auto score = [&](Indices at, const Indices& within) {
    at.back() = at.back() * kKeysInTile + within[0];
    return Guarded(scores(at), at.back() < keys);
  };
  const Buffer peak = definition.reduce("tile_peak", tiles, Reducer::Max, {kKeysInTile}, score);
  definition.keep_as("attention.tile_peak");
  const Buffer total = definition.reduce(
      "tile_total", tiles, Reducer::Sum, {kKeysInTile}, [&](const Indices& at, const Indices& within) {
        // A tile that is all masked out adds nothing, where -inf - -inf would spoil its row.
        const Expr shift =
            tir::select(tir::equal(peak(at), tir::lowest(peak->dtype)), tir::like(peak(at), 0), peak(at));
        const Guarded element = score(at, within);
        return Guarded(exp(element.value - shift), element.condition);
      });
  definition.keep_as("attention.tile_total");
  Buffer both = definition.compute("statistics", joined(tiles, {2}), [&](const Indices& at) {
    return tir::select(tir::equal(at.back(), 0), peak(batch_of(at, 1)), total(batch_of(at, 1)));
  });
  definition.keep_as("attention.statistics");
  return both;
}

Buffer softmax_from(Definition& definition, const Buffer& scores, const Buffer& statistics) {
  const Shape rows = batch_of(scores->shape, 1);
  const Shape tiles{statistics->shape.end()[-2]};
  const Buffer peak = definition.reduce(
      "peak", rows, Reducer::Max, tiles,
      [&](const Indices& at, const Indices& tile) { return statistics(joined(at, {tile[0], 0})); });
  definition.keep_as("attention.peak");
  const Buffer total =
      definition.reduce("total", rows, Reducer::Sum, tiles, [&](const Indices& at, const Indices& tile) {
        return statistics(joined(at, {tile[0], 1})) * exp(statistics(joined(at, {tile[0], 0})) - peak(at));
      });
  definition.keep_as("attention.total");
  const Buffer factor = definition.compute("factor", rows, [&](const Indices& at) { return 1 / total(at); });
  definition.keep_as("attention.factor");
  return definition.compute("softmax", scores->shape, [&](const Indices& at) {
    const Indices row = batch_of(at, 1);
    return tir::cast(scores->dtype, exp(widen(scores(at)) - peak(row)) * factor(row));
  });
}

Buffer product_of(Definition& definition, const Buffer& left, const Buffer& right, int64_t step = 0) {
  const Buffer sum = tiled_product(
      definition, joined(batch_of(left->shape, 1), {right->shape.back()}), left->shape.back(),
      [&](const Indices& batch, const Expr& row, const Expr& k) { return left(joined(batch, {row, k})); },
      [&](const Indices& batch, const Expr& column, const Expr& k) {
        return right(joined(batch, {k, column}));
      },
      step);
  return definition.compute("product", sum->shape,
                            [&](const Indices& at) { return tir::cast(left->dtype, sum(at)); });
}

}  // namespace

Value tiled_attention(Builder& builder, const Value& query, const Value& key, const Value& value,
                      const ElementwiseChain& before, const ElementwiseChain& after) {
  std::vector<Value> inputs{query, key, value};
  inputs.insert(inputs.end(), before.operands.begin(), before.operands.end());
  const size_t first_after = inputs.size();
  inputs.insert(inputs.end(), after.operands.begin(), after.operands.end());
  const auto define = [first_after, before = before.steps, after = after.steps](Definition& definition) {
    const auto scores = [&] {
      return run_steps(definition, before, product_of(definition, definition.input(0), definition.input(1)),
                       3, first_after);
    };
    const Buffer statistics = tile_statistics(definition, scores());
    const Buffer weights = run_steps(definition, after, softmax_from(definition, scores(), statistics),
                                     first_after, definition.inputs().size());
    definition.output(product_of(definition, weights, definition.input(2), kKeysInTile));
    definition.annotate(tir::hint::kRole, "attention.output");
  };
  return builder.define("attention", std::move(inputs), define)[0];
}

}  // namespace ingot::graph
