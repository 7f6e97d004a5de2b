// Matrix products, and convolutions as products whose rows are output pixels.
//
// A register tile runs through the whole depth and then through its epilogue, so each result is stored once.
// What varies is the order of the tiles, which decides what stays in the second-level cache.

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/rules/cpu/cpu_rules.h"
#include "tir/rules/cpu/register_tile.h"
#include "tir/rules/hints.h"

namespace ingot::tir {
namespace {

constexpr int64_t kLineBytes = 64;

/// The load of the packed operand, which is the last in `sum += left * right`.
Access packed_access(const Block& sum) { return accesses_of(sum.body).end()[-2]; }

Expr depth_of(const Block& sum) {
  Expr depth = 1;
  for (size_t i = spatial_rank(sum); i < sum.axes.size(); ++i) depth = depth * sum.axes[i].extent;
  return simplify(depth);
}

/// Makes whole vectors of a tile's columns, and unrolls the rest so that the sums can live in registers.
void unroll_tile(Planner& planner, const LoopRef& rows, const LoopRef& columns, int64_t lanes) {
  planner.unroll_all({rows, planner.vectorize_by(columns, lanes, Tail::Guard)});
}

/// Joins the innermost loops of the depth where memory allows. None is unrolled: LLVM would keep the elements
/// that neighbouring windows share in registers, and spill the sums.
Loops arrange_depth(Planner& planner, const Block& sum, Loops depth) {
  while (depth.size() > 1 && are_collapsible(sum, spatial_rank(sum) + depth.size() - 2, sum.axes.size())) {
    const LoopRef inner = depth.back();
    depth.pop_back();
    depth.back() = planner.fuse({depth.back(), inner});
  }

  return depth;
}

}  // namespace

std::optional<BlockRef> reduction_under(const Planner& planner, const BlockRef& block) {
  const Block consumer = planner.get(block);
  if (spatial_rank(consumer) != consumer.axes.size()) return std::nullopt;
  for (const BlockRef& candidate : planner.producers(block)) {
    const Block producer = planner.get(candidate);
    if (producer.init && spatial_rank(producer) == consumer.axes.size() &&
        planner.consumers(candidate).size() == 1 &&
        reads_at_own_axes(consumer, output_of(producer), consumer.axes.size())) {
      return candidate;
    }
  }
  return std::nullopt;
}

int64_t panel_of(const Block& sum) {
  const auto found = sum.annotations.find(hint::kPanel);
  return found == sum.annotations.end() || spatial_rank(sum) < 2 ? 0 : std::atoll(found->second.c_str());
}

ProductLoops tile_product(Planner& planner, const BlockRef& consumer, int64_t tile_rows,
                          bool panels_outside) {
  const BlockRef sum = reduction_under(planner, consumer).value();
  const Block definition = planner.get(sum);
  const size_t rank = spatial_rank(definition);
  const int64_t panel = panel_of(definition);
  const int64_t lanes = planner.lanes(sum);
  // The last panel is padded, so it is computed in full and only its stores are guarded.
  planner.pad_axis(sum, rank - 1, panel);
  planner.set_scope(sum, "local");

  const Loops outer = planner.own_loops(consumer);
  const auto [tiles, row] = planner.split(outer[rank - 2], tile_rows);
  const auto [panels, column] = planner.split(outer[rank - 1], panel);
  planner.reorder(panels_outside ? Loops{panels, tiles, row, column} : Loops{tiles, panels, row, column});
  planner.attach(sum, panels_outside ? tiles : panels);
  unroll_tile(planner, row, column, lanes);

  Loops inner = planner.own_loops(sum);
  Loops depth(inner.begin() + static_cast<ptrdiff_t>(rank), inner.end());
  Loops order = depth;
  order.insert(order.end(), {inner[rank - 2], inner[rank - 1]});
  planner.reorder(order);
  unroll_tile(planner, inner[rank - 2], inner[rank - 1], lanes);
  depth = arrange_depth(planner, definition, std::move(depth));
  // Whole tiles get an inner loop with no test of the row. Lowering moves the initialiser out in front of it.
  planner.annotate(depth.front(), hint::kUnswitch, "true");
  return {tiles, panels, sum, depth, panel};
}

void prefetch_next_panel(Planner& planner, const ProductLoops& loops, const Expr& tile, const Expr& tiles) {
  const Block sum = planner.get(loops.sum);
  Substitution panel_start;
  for (const Axis& axis : sum.axes) panel_start[axis.var] = axis.kind == AxisKind::Spatial ? axis.binding : 0;
  // What is left of the bindings outside the depth's loops says which panel this is.
  const Loops around = planner.loops(loops.sum);
  Substitution first_of_tile;
  for (auto loop = std::ranges::find(around, loops.depth.front()); loop != around.end(); ++loop) {
    first_of_tile[planner.get(*loop).var] = 0;
  }
  const Access packed = packed_access(sum);
  std::vector<Expr> indices = simplify(substitute(substitute(packed.indices, panel_start), first_of_tile));

  Expr step = 0;
  for (const LoopRef& loop : loops.depth) step = step * planner.extent(loop) + planner.get(loop).var;
  const Expr share = simplify(ceil_div(loops.panel, tiles));
  const int64_t line = kLineBytes / static_cast<int64_t>(runtime::size_of(packed.buffer->dtype));
  const Expr depth = depth_of(sum);
  for (int64_t part = 0; part < (share.is_integer() ? share.integer() : 1); part += line) {
    indices.back() = depth * loops.panel + (tile * depth + step) * share + part;
    planner.prefetch(loops.depth.back(), packed.buffer->name, indices);
  }
}

bool product_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> sum = reduction_under(planner, root);
  const int64_t panel = sum ? panel_of(planner.get(*sum)) : 0;
  if (panel <= 0) return false;
  const Block definition = planner.get(*sum);
  const size_t rank = spatial_rank(definition);
  const Expr rows = definition.axes[rank - 2].extent;
  const DType dtype = output_of(definition)->dtype;
  const int64_t tile_rows = choose_tile_for_panel(planner.target(), dtype, rows, panel).rows;
  const int64_t depth = ample_estimate(depth_of(definition));
  const int64_t depth_bytes = depth * static_cast<int64_t>(runtime::size_of(dtype));
  const int64_t cache = planner.target().level2_bytes / 2;

  // If all of the right operand fits in the cache, each tile of rows meets every panel in turn, and the left
  // operand is read just once. Otherwise each panel meets a block of rows, and the right one is read once a
  // block.
  const bool panels_outside = depth_bytes * ample_estimate(definition.axes[rank - 1].extent) > cache / 2;
  Loops tasks = planner.own_loops(root);
  tasks.resize(rank - 2);
  const ProductLoops loops = tile_product(planner, root, tile_rows, panels_outside);
  if (panels_outside) {
    constexpr int64_t kFewestRows = 256;
    const Expr tiles = planner.extent(loops.rows);
    const Expr blocks = ceil_div(tiles, std::max(cache / depth_bytes, kFewestRows) / tile_rows);
    const Expr block_tiles = simplify(maximum(ceil_div(tiles, maximum(blocks, 1)), 1));
    const auto [block, tile] = planner.split(loops.rows, block_tiles);
    planner.reorder({block, loops.panels, tile});
    prefetch_next_panel(planner, loops, planner.get(tile).var, block_tiles);
    tasks.insert(tasks.end(), {block, loops.panels, tile});
  } else {
    tasks.insert(tasks.end(), {loops.rows, loops.panels});
  }
  const int64_t vectors = (panel + planner.lanes(*sum) - 1) / planner.lanes(*sum);
  planner.parallelize(tasks, static_cast<double>(tile_rows * vectors) *
                                 (static_cast<double>(depth) + work_of(planner.get(root))));
  return true;
}

}  // namespace ingot::tir
