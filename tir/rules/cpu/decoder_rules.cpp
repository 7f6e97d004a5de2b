// The kernels of a decoder: products that are bound by reading their weights, and attention for a few
// queries.

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/rules/cpu/cpu_rules.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::tir {
namespace {

constexpr int64_t kLineBytes = 64;
/// Vectors of one head.
constexpr int64_t kMostUnrolled = 32;

std::optional<BlockRef> producer_with_role(const Planner& planner, const BlockRef& block,
                                           const std::string& role) {
  for (const BlockRef& producer : planner.producers(block)) {
    if (planner.get(producer).annotations[hint::kRole] == role) return producer;
  }
  return std::nullopt;
}

/// Vectorises and unrolls a loop, so that what it indexes can live in registers.
void keep_in_registers(Planner& planner, const LoopRef& loop, int64_t lanes) {
  planner.unroll(planner.vectorize_by(loop, lanes, Tail::Guard));
}

/// Has each iteration of `step` ask for the row of the panel that lies some way ahead of its own.
void prefetch_ahead(Planner& planner, const BlockRef& part, const LoopRef& step, int64_t distance) {
  const Block block = planner.get(part);
  Substitution bindings;
  for (const Axis& axis : block.axes) bindings[axis.var] = axis.binding;
  const Loops around = planner.loops(part);
  Substitution first;
  for (auto loop = std::ranges::find(around, step) + 1; loop != around.end(); ++loop)
    first[planner.get(*loop).var] = 0;
  const Access weights = packed_access(block);
  std::vector<Expr> indices = simplify(substitute(substitute(weights.indices, bindings), first));
  const auto element = static_cast<int64_t>(runtime::size_of(weights.buffer->dtype));
  for (int64_t byte = 0; byte < weights.buffer->shape.back().integer() * element; byte += kLineBytes) {
    indices.back() = (distance + byte) / element;
    planner.prefetch(step, weights.buffer->name, indices);
  }
}

/// Sums each element of a block in one vector, and then across its lanes. The block's last loop is its only
/// reduction. Returns the loop before that.
LoopRef sum_in_lanes(Planner& planner, const BlockRef& block) {
  const Loops loops = planner.own_loops(block);
  const int64_t lanes = planner.lanes(block);
  const Expr length = planner.extent(loops.back());
  if (!length.is_integer() || length.integer() % lanes != 0 || length.integer() > kMostUnrolled * lanes) {
    vectorize_row(planner, block, loops.size() - 1);
    return loops.end()[-2];
  }
  const BlockRef partial = planner.rfactor(planner.split(loops.back(), lanes).second);
  planner.set_scope(partial, "local");
  const Loops across = planner.loops(block);
  planner.attach(partial, across.end()[-2]);
  const Loops own = planner.own_loops(partial);
  planner.reorder({own.back(), own.end()[-2]});
  planner.unroll(own.back());
  planner.vectorize(own.end()[-2]);
  planner.vectorize(across.back());
  return across.end()[-2];
}

}  // namespace

bool streamed_product_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> sum = producer_with_role(planner, root, "streamed.sum");
  if (!sum) return false;
  const BlockRef part = planner.with_role("streamed.part");
  const Buffer weights = packed_access(planner.get(part)).buffer;
  const int64_t panel = weights->shape.back().integer();
  const int64_t lanes = planner.lanes(part);
  planner.set_scope(*sum, "local");
  planner.set_scope(part, "local");

  // A second row finds the panel in the cache.
  const Loops outer = planner.own_loops(root);
  const auto [panels, column] = planner.split(outer[1], panel);
  planner.reorder({panels, outer[0], column});
  planner.attach(*sum, outer[0]);
  keep_in_registers(planner, column, lanes);

  const Loops sum_loops = planner.own_loops(*sum);
  const LoopRef& block = sum_loops[2];
  planner.reorder({block, sum_loops[1]});
  planner.attach(part, block);
  keep_in_registers(planner, sum_loops[1], lanes);

  // The axes are [row, block, way, column], the steps, and for quantized weights the codes of a word.
  const Loops inner = planner.own_loops(part);
  const LoopRef& step = inner[4];
  Loops unrolled(inner.begin() + 5, inner.end());
  unrolled.push_back(inner[2]);
  Loops order{step};
  order.insert(order.end(), unrolled.begin(), unrolled.end());
  order.push_back(inner[3]);
  planner.reorder(order);
  planner.unroll_all(unrolled);
  keep_in_registers(planner, inner[3], lanes);

  // Words take so many instructions that the processor would not reach the next loads in time.
  constexpr int64_t kAheadBytes = 4096;
  const int64_t distance =
      planner.knobs().choose("streamed.prefetch", runtime::is_float(weights->dtype) ? 0 : kAheadBytes,
                             {0, kAheadBytes / 2, kAheadBytes, 2 * kAheadBytes});
  if (distance > 0) prefetch_ahead(planner, part, step, distance);
  planner.parallel(panels);
  return true;
}

bool widened_product_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> sum = reduction_under(planner, root);
  const std::optional<BlockRef> wide = sum ? producer_with_role(planner, *sum, "widened") : std::nullopt;
  if (!wide) return false;
  const Block product = planner.get(*sum);
  const int64_t tile_rows =
      choose_tile_for_panel(planner.target(), DType::F32, product.axes[0].extent, panel_of(product)).rows;
  const ProductLoops loops = tile_product(planner, root, tile_rows, true);

  constexpr int64_t kRowsInTask = 256;
  const int64_t most_tiles = kRowsInTask / tile_rows;
  const Expr tiles = planner.extent(loops.rows);
  const auto [block, tile] =
      planner.split(loops.rows, tiles.is_integer() ? std::min(tiles.integer(), most_tiles) : most_tiles);
  planner.reorder({block, loops.panels, tile});
  planner.attach(*wide, loops.panels);
  keep_in_registers(planner, planner.own_loops(*wide).back(), planner.lanes(*wide));
  planner.parallel(planner.fuse({block, loops.panels}));
  return true;
}

bool attention_step_rule(Planner& planner, const BlockRef& root) {
  if (planner.get(root).annotations[hint::kRole] != "attention.step") return false;
  const std::optional<BlockRef> sum = reduction_under(planner, root);
  if (!sum) return false;
  const size_t rank = spatial_rank(planner.get(*sum)) - 1;
  Loops queries = planner.own_loops(root);
  queries.resize(rank);
  planner.set_scope(*sum, "local");
  planner.attach(*sum, queries.back());
  const BlockRef products = planner.with_role("attention.products");
  planner.mark_done(products);
  attach_row_producers(planner, *sum, rank, queries.back());
  planner.attach(products, queries.back());
  // Peeling gives the cached tokens and the new ones a loop each.
  planner.annotate(sum_in_lanes(planner, products), kPeelAnnotation, "true");
  vectorize_row(planner, root, rank);

  const Loops inner = planner.own_loops(*sum);
  const LoopRef& element = inner[rank];
  const LoopRef& token = inner[rank + 1];
  planner.reorder({token, element});
  planner.annotate(token, kPeelAnnotation, "true");
  const LoopRef vectors = planner.vectorize_by(element, planner.lanes(*sum), Tail::Guard);
  const Expr count = planner.extent(vectors);
  if (count.is_integer() && count.integer() <= kMostUnrolled) planner.unroll(vectors);
  planner.parallel(planner.join(queries));
  return true;
}

}  // namespace ingot::tir
