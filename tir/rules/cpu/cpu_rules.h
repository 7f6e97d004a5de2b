#pragma once

#include "tir/rules/planner.h"

namespace ingot::tir {

// Each rule schedules `root` and the producers that it attaches, or returns false if it does not apply.

/// Attention: for each head, packed keys and values; for each few queries, scores, softmax and output.
bool attention_rule(Planner& planner, const BlockRef& root);
/// Attention for a few queries: each task takes one query of one head.
bool attention_step_rule(Planner& planner, const BlockRef& root);
/// A product of a row or two with packed weights: each task streams one panel through a few sums.
bool streamed_product_rule(Planner& planner, const BlockRef& root);
/// A product of many rows with quantized weights: each task widens one panel into the cache.
bool widened_product_rule(Planner& planner, const BlockRef& root);
/// Winograd convolution: the transforms and the products between them, in blocks that fit the cache.
bool winograd_rule(Planner& planner, const BlockRef& root);
/// Matrix products and convolutions with a packed right operand.
bool product_rule(Planner& planner, const BlockRef& root);
/// Reductions whose results lie side by side, as those of pools and depthwise convolutions do.
bool window_rule(Planner& planner, const BlockRef& root);
/// Reductions along rows, as in softmax and the norms: all of a row's steps run while it is in cache.
bool row_rule(Planner& planner, const BlockRef& root);
/// Blocks with no reduction.
bool map_rule(Planner& planner, const BlockRef& root);
/// Anything: threads over the outer spatial loops.
bool fallback_rule(Planner& planner, const BlockRef& root);

// The parts that rules have in common.

/// Makes tasks of the outer part of a nest, each large enough to be worth handing to a thread. `work` is the
/// number of vector operations that one iteration of the innermost of these loops takes.
void parallelize(Planner& planner, Loops loops, double work);

/// The loops over the register tiles of a product, and what is needed to prefetch for it.
struct ProductLoops {
  LoopRef rows;
  LoopRef panels;
  BlockRef sum;
  Loops depth;
  int64_t panel = 0;
  /// The steps that one iteration of the depth's last loop makes.
  int64_t unroll = 1;
};
/// The load of the packed operand, which is the last in `sum += left * right`.
Access packed_access(const Block& sum);
/// The width of the panels that a product's right operand is packed in, or zero if the block is no product.
int64_t panel_of(const Block& sum);
/// The height of a register tile that suits all of these products, each of which has this many rows.
int64_t choose_tile_rows(Planner& planner, const std::vector<Block>& sums, const Expr& rows);
/// Tiles the last two loops of `consumer`, and computes its product in registers for each tile.
ProductLoops tile_product(Planner& planner, const BlockRef& consumer, int64_t tile_rows, bool panels_outside);
/// Makes the `tiles` tiles that share a panel bring the next one into cache, a part each. `tile` counts them.
void prefetch_next_panel(Planner& planner, const ProductLoops& loops, const Expr& tile, const Expr& tiles);

/// Vectorises a block that has its own loops and no reduction. Returns those that are left.
Loops vectorize_map(Planner& planner, const BlockRef& block, size_t first_axis = 0);
/// Attaches to `loop` the producers that work on the same rows as `block`, its first `rank` axes, and
/// vectorises them along the row. Returns their work for one row.
double attach_row_producers(Planner& planner, const BlockRef& block, size_t rank, const LoopRef& loop);
/// Vectorises a map or reduction along the axes after its first `rank`. Returns its work for one row.
double vectorize_row(Planner& planner, const BlockRef& block, size_t rank);

}  // namespace ingot::tir
