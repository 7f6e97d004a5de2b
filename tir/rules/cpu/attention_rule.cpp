// A task takes one head. It packs that head's keys and values, and then works through the queries a register
// tile at a time: their scores against all keys, the softmax of those rows, and the weighted sum of values.
//
// The rows of scores stay in the first-level cache. So an online softmax, which exists to save a GPU that
// memory, would only add the rescaling of partial sums.

#include <algorithm>

#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/rules/cpu/cpu_rules.h"

namespace ingot::tir {

bool attention_rule(Planner& planner, const BlockRef& root) {
  if (planner.get(root).annotations[hint::kRole] != "attention.output") return false;
  const BlockRef weights = planner.with_role("attention.weights");
  const BlockRef scores = planner.with_role("attention.scores");
  const size_t rank = planner.get(root).axes.size();
  const Expr queries = planner.get(root).axes[rank - 2].extent;

  std::vector<Block> products;
  std::vector<BlockRef> operands;
  for (const BlockRef& consumer : {root, scores}) {
    const std::optional<BlockRef> sum = reduction_under(planner, consumer);
    if (!sum) return false;
    products.push_back(planner.get(*sum));
    for (const BlockRef& operand : planner.producers(*sum)) {
      if (operand != weights && planner.consumers(operand).size() == 1) operands.push_back(operand);
    }
  }
  const int64_t tile_rows = choose_tile_rows(planner, products, queries);

  // The last tile of queries is computed in full all the way through, so that no step needs a guard.
  const std::vector<BlockRef> blocks = planner.blocks();
  const BlockRef first = sum_under(planner, scores);
  for (auto block = std::ranges::find(blocks, first); *std::prev(block) != weights; ++block)
    planner.pad_axis(*block, rank - 2, tile_rows);

  Loops tasks = planner.own_loops(root);
  tasks.resize(rank - 2);
  const LoopRef query_tiles = tile_product(planner, root, tile_rows, false).rows;
  planner.attach(weights, query_tiles);
  attach_row_producers(planner, weights, rank - 1, planner.own_loops(weights)[rank - 2]);
  vectorize_row(planner, weights, rank - 1);
  planner.attach(scores, query_tiles);
  planner.annotate(tile_product(planner, scores, tile_rows, false).panels, kPeelAnnotation, "true");
  for (const BlockRef& rows : {weights, scores})
    planner.storage_align(rows, rank - 2, planner.lanes(rows), 0);

  // A long sequence makes several tasks, each of which packs for itself.
  const int64_t queries_in_task =
      planner.knobs().choose("attention.queries", 512, doublings(64, ample_estimate(queries) - 1));
  const int64_t tiles_in_task =
      queries.is_integer() ? std::min(queries_in_task / tile_rows, planner.extent(query_tiles).integer())
                           : queries_in_task / tile_rows;
  tasks.push_back(planner.split(query_tiles, tiles_in_task).first);
  for (const BlockRef& operand : operands) {
    planner.attach(operand, tasks.back());
    planner.annotate(vectorize_map(planner, operand, rank - 2)[rank - 2], kPeelAnnotation, "true");
  }
  planner.parallel(planner.join(tasks));
  return true;
}

}  // namespace ingot::tir
