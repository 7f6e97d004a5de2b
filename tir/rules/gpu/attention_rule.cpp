// Attention runs as two kernels, and each computes the scores a tile at a time into shared memory. The first
// keeps only the peak and the total of each row of a tile. The second combines those, so that it can turn a
// tile of scores straight into final weights, and multiplies these by the values.

#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/rules/gpu/product_tile.h"

namespace ingot::tir::gpu {
namespace {

/// What the tiles of queries and keys may take, beside those of weights and values.
constexpr int64_t kScoreOperandBytes = 14 << 10;

int64_t choose_queries(const Planner& planner, const std::string& knob, const Product& scores) {
  const Block sum = planner.get(scores.sum);
  const double rows = points_of(sum, 0, scores.batch_rank + 1);
  const bool is_wide = runtime::size_of(scores.dtype) > 4;
  // Fewer queries to a block, if that is what it takes to give every multiprocessor one.
  const bool are_many = rows >= 64 * static_cast<double>(planner.target().gpu->multiprocessors);
  return planner.knobs().choose(knob, are_many && !is_wide ? 64 : 32, doublings(16, is_wide ? 32 : 64));
}

/// Schedules the product of queries and keys under a consumer that has been placed at one tile.
void compute_scores(Planner& planner, const Product& scores, const ProductTile& tile) {
  tile_product(planner, scores, tile);
  for (size_t side = 0; side < 2; ++side) fetch_together(planner, scores, side, tile);
}

/// Both passes read the queries and keys, so fusion leaves their scaling a step of its own. It is cheaper to
/// repeat.
void inline_scaling(Planner& planner, const Product& scores) {
  for (const BlockRef& operand : scores.operands) {
    for (const BlockRef& producer : planner.producers(operand)) {
      const Block step = planner.get(producer);
      const auto* store = step.body.as<Store>();
      if (store == nullptr || step.init || !step.annotations.empty() || !store->value.is(Op::Mul) ||
          accesses_of(store->value).size() != 1)
        continue;
      planner.compute_inline(producer);
      planner.mark_done(producer);
    }
  }
}

/// Places a step that has results for each query of a tile.
void attach_row_step(Planner& planner, const BlockRef& step, const LoopRef& loop) {
  planner.set_scope(step, "shared");
  planner.attach(step, loop);
}

void schedule_statistics(Planner& planner, const BlockRef& root) {
  const BlockRef peak = planner.with_role("attention.tile_peak");
  const BlockRef total = planner.with_role("attention.tile_total");
  const Product scores = product_under(planner, planner.with_role("attention.scores")).value();
  const size_t row = scores.batch_rank;
  const int64_t keys = planner.get(peak).axes.back().extent.integer();
  const int64_t queries = choose_queries(planner, "gpu_attention.statistics_queries", scores);
  ProductTile tile = usual_product_tile(planner, scores, {queries, keys}, kScoreOperandBytes);
  tile.is_double_buffered = true;
  pad_product(planner, scores, tile);

  // The axes are the batch, the query, the tile of keys, and which of the two numbers it is.
  Loops tiles = planner.own_loops(root);
  planner.unroll(tiles.back());
  tiles.pop_back();
  const auto [query_tiles, query] = planner.split(tiles[row], queries);
  tiles[row] = query_tiles;
  planner.reorder({tiles.back(), query});
  for (const BlockRef& step : {total, peak, scores.consumer}) attach_row_step(planner, step, tiles.back());
  for (const BlockRef& step : {total, peak}) planner.bind(planner.own_loops(step)[row], "threadIdx.x");
  planner.bind(query, "threadIdx.x");
  compute_scores(planner, scores, tile);
  bind_blocks(planner, tiles);
  // Each thread walks a row, so an odd stride keeps the threads in different banks.
  planner.storage_align(scores.consumer, row, 2, 1);
  for (size_t side = 0; side < 2; ++side) arrange_operand(planner, scores, side, tile);
}

void schedule_output(Planner& planner, const Product& output, const Product& scores) {
  inline_scaling(planner, scores);
  const size_t row = output.batch_rank;
  const int64_t queries = choose_queries(planner, "gpu_attention.queries", scores);
  const int64_t width = ample_estimate(planner.get(output.sum).axes[row + 1].extent);
  const bool is_wide = runtime::size_of(output.dtype) > 4;
  const int64_t columns = width <= 32 ? 32 : width <= 64 || is_wide ? 64 : 128;
  ProductTile outer = usual_product_tile(planner, output, {queries, columns}, Gpu::kMostSharedBytes);
  const int64_t most_keys =
      columns > 64 || is_wide || (output.dtype == DType::F32 && outer.mma_depth > 0) ? 32 : 64;
  outer.depth =
      planner.knobs().choose("gpu_attention.keys", std::min(most_keys, columns), doublings(32, most_keys));
  const ProductTile inner = usual_product_tile(planner, scores, {queries, outer.depth}, kScoreOperandBytes);

  std::vector<BlockRef> steps;
  for (const char* role : {"attention.peak", "attention.total", "attention.factor"})
    steps.push_back(planner.with_role(role));
  // The scores must reach as far as the keys were padded.
  const Expr padded_keys = planner.get(output.sum).axes.back().extent;
  pad_product(planner, scores, {.block = {queries, dividing_power(padded_keys, 64)}});
  for (const BlockRef& step : steps) planner.pad_axis(step, row, queries);
  pad_product(planner, output, outer);

  const Loops tiles = tile_product(planner, output, outer).tiles;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step)
    attach_row_step(planner, *step, tiles.back());
  for (const BlockRef& step : steps) planner.bind(planner.own_loops(step)[row], "threadIdx.x");
  fetch_together(planner, output, 1, outer);
  compute_scores(planner, scores, inner);
  bind_blocks(planner, tiles);
  for (size_t side = 0; side < 2; ++side) {
    arrange_operand(planner, scores, side, inner);
    arrange_operand(planner, output, side, outer);
  }
}

}  // namespace

bool attention_rule(Planner& planner, const BlockRef& root) {
  const std::string role = planner.get(root).annotations[hint::kRole];
  if (role == "attention.statistics") {
    if (!product_under(planner, planner.with_role("attention.scores"))) return false;
    schedule_statistics(planner, root);
    return true;
  }
  if (role != "attention.output") return false;
  const std::optional<Product> output = product_under(planner, root);
  const std::optional<Product> scores = output ? product_under(planner, output->operands[0]) : std::nullopt;
  if (scores) schedule_output(planner, *output, *scores);
  return scores.has_value();
}

}  // namespace ingot::tir::gpu
