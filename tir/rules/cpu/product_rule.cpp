// Matrix products, and convolutions as products whose rows are output pixels.
//
// A register tile runs through the whole depth and then through its epilogue, so each result is stored once.
// What varies is the order of the tiles, which decides what stays in the second-level cache.

#include <algorithm>

#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/rules/cpu/cpu_rules.h"
#include "tir/rules/cpu/register_tile.h"

namespace ingot::tir {
namespace {

/// The elements in a cache line.
int64_t line_of(const Buffer& buffer) { return 64 / static_cast<int64_t>(runtime::size_of(buffer->dtype)); }

Expr depth_of(const Block& sum) {
  Expr depth = 1;
  for (size_t i = spatial_rank(sum); i < sum.axes.size(); ++i) depth = depth * sum.axes[i].extent;
  return simplify(depth);
}

/// Makes whole vectors of a tile's columns, and unrolls the rest so that the sums can live in registers.
void unroll_tile(Planner& planner, const LoopRef& rows, const LoopRef& columns, int64_t lanes) {
  planner.unroll_all({rows, planner.vectorize_by(columns, lanes, Tail::Guard)});
}

/// Joins the innermost loops of the depth where memory allows. None is unrolled by default: LLVM would keep
/// the elements that neighbouring windows share in registers, and spill the sums.
Loops arrange_depth(Planner& planner, const Block& sum, Loops depth) {
  while (depth.size() > 1 && are_collapsible(sum, spatial_rank(sum) + depth.size() - 2, sum.axes.size())) {
    const LoopRef inner = depth.back();
    depth.pop_back();
    depth.back() = planner.fuse({depth.back(), inner});
  }
  return depth;
}

void unroll_depth(Planner& planner, ProductLoops& loops) {
  const Expr steps = planner.extent(loops.depth.back());
  std::vector<int64_t> factors{2, 3, 4};
  std::erase_if(factors,
                [&](int64_t factor) { return !steps.is_integer() || steps.integer() % factor != 0; });
  loops.unroll = planner.knobs().choose("product.unroll", 1, factors);
  if (loops.unroll == 1) return;
  const auto [groups, step] = planner.split(loops.depth.back(), loops.unroll);
  planner.unroll(step);
  loops.depth.back() = groups;
}

/// The indices of one of a product's operands at the first step of the register tile at hand.
std::vector<Expr> start_of_tile(const Planner& planner, const ProductLoops& loops, const Access& operand) {
  const Block sum = planner.get(loops.sum);
  Substitution first_step;
  for (const Axis& axis : sum.axes) first_step[axis.var] = axis.kind == AxisKind::Spatial ? axis.binding : 0;
  // What is left of the bindings outside the depth's loops says which tile this is.
  const Loops around = planner.loops(loops.sum);
  Substitution first_of_tile;
  for (auto loop = std::ranges::find(around, loops.depth.front()); loop != around.end(); ++loop) {
    first_of_tile[planner.get(*loop).var] = 0;
  }
  return simplify(substitute(substitute(operand.indices, first_step), first_of_tile));
}

/// Prefetches `share` elements in each iteration over the depth, running on from `offset` past `start`.
void prefetch_along_depth(Planner& planner, const ProductLoops& loops, const Buffer& buffer,
                          const std::vector<Expr>& start, const Expr& offset, const Expr& share) {
  Expr step = 0;
  for (const LoopRef& loop : loops.depth) step = step * planner.extent(loop) + planner.get(loop).var;
  for (int64_t part = 0; part < (share.is_integer() ? share.integer() : 1); part += line_of(buffer)) {
    std::vector<Expr> indices = start;
    indices.back() = start.back() + offset + step * share + part;
    planner.prefetch(loops.depth.back(), buffer->name, indices);
  }
}

/// Makes each tile bring in the rows of the next, which follow its own in memory.
void prefetch_next_rows(Planner& planner, const ProductLoops& loops, int64_t tile_rows) {
  const Block sum = planner.get(loops.sum);
  const Access left = accesses_of(sum.body).end()[-3];
  prefetch_along_depth(planner, loops, left.buffer, start_of_tile(planner, loops, left),
                       depth_of(sum) * tile_rows, tile_rows * loops.unroll);
}

/// Makes each tile start by asking for what its epilogue will load and store. The rows lie too far apart for
/// the hardware to foresee them.
void prefetch_epilogue(Planner& planner, const BlockRef& root, const ProductLoops& product,
                       int64_t tile_rows) {
  const Block epilogue = planner.get(root);
  const Loops around = planner.loops(root);
  const Var row = planner.get(around.end()[-3]).var;
  const Var vector = planner.get(around.end()[-2]).var;
  const Var lane = planner.get(around.back()).var;
  Substitution bindings;
  for (const Axis& axis : epilogue.axes) bindings[axis.var] = axis.binding;
  std::vector<Buffer> done{output_of(planner.get(product.sum))};
  for (const Access& access : accesses_of(epilogue.body)) {
    const std::vector<Expr> indices = substitute(access.indices, bindings);
    const auto is_plain = [&](const Expr& index) { return !index->touches_data; };
    const auto moves = [&](const Expr& index) { return uses(index, row); };
    if (std::ranges::count(done, access.buffer) != 0 || !std::ranges::all_of(indices, is_plain) ||
        std::ranges::none_of(indices, moves))
      continue;
    done.push_back(access.buffer);
    for (int64_t i = 0; i < tile_rows; ++i) {
      for (int64_t column = 0; column < product.panel; column += line_of(access.buffer)) {
        planner.prefetch(around.end()[-4], access.buffer->name,
                         simplify(substitute(indices, {{row, i}, {vector, 0}, {lane, column}})));
      }
    }
  }
}

/// Each panel meets a block of rows. Returns the loops over blocks, panels and a block's tiles.
Loops order_by_panels(Planner& planner, const ProductLoops& loops, int64_t tile_rows, int64_t fitting_rows) {
  constexpr int64_t kFewestRows = 256;
  const Expr tiles = planner.extent(loops.rows);
  const int64_t usual = std::max(fitting_rows, kFewestRows);
  const int64_t all_rows = ample_estimate(tiles) * tile_rows;
  const int64_t block_rows = planner.knobs().choose(
      "product.block_rows", usual,
      doublings(32, std::min<int64_t>(all_rows <= usual ? all_rows - 1 : 2 * all_rows, 4096)));
  const Expr blocks = ceil_div(tiles, block_rows / tile_rows);
  const Expr block_tiles = simplify(maximum(ceil_div(tiles, maximum(blocks, 1)), 1));
  const auto [block, tile] = planner.split(loops.rows, block_tiles);
  planner.reorder({block, loops.panels, tile});
  // A single row uses up a panel faster than prefetches could be issued for the next.
  if (planner.knobs().toggle("product.prefetch_panel", all_rows > 1))
    prefetch_next_panel(planner, loops, planner.get(tile).var, block_tiles);
  return {block, loops.panels, tile};
}

/// Each tile of rows meets every panel, or those of one group. Returns the loops over tiles.
Loops order_by_rows(Planner& planner, const ProductLoops& loops) {
  const Expr panels = planner.extent(loops.panels);
  std::vector<int64_t> counts{2, 3, 4, 6, 8};
  std::erase_if(counts, [&](int64_t count) {
    return !panels.is_integer() || panels.integer() % count != 0 || panels.integer() == count;
  });
  const int64_t groups = planner.knobs().choose("product.panel_groups", 1, counts);
  if (groups == 1) return {loops.rows, loops.panels};
  const auto [group, panel] = planner.split(loops.panels, panels.integer() / groups);
  planner.reorder({group, loops.rows, panel});
  return {group, loops.rows, panel};
}

}  // namespace

Access packed_access(const Block& sum) { return accesses_of(sum.body).end()[-2]; }

int64_t panel_of(const Block& sum) {
  const auto found = sum.annotations.find(hint::kPanel);
  return found == sum.annotations.end() || spatial_rank(sum) < 2 ? 0 : std::atoll(found->second.c_str());
}

int64_t choose_tile_rows(Planner& planner, const std::vector<Block>& sums, const Expr& rows) {
  constexpr int64_t kMostRows = 16;
  int64_t usual = kMostRows;
  int64_t most = std::min(kMostRows, ample_estimate(rows));
  for (const Block& sum : sums) {
    const DType dtype = output_of(sum)->dtype;
    usual = std::min(usual, choose_tile_for_panel(planner.target(), dtype, rows, panel_of(sum)).rows);
    most = std::min(most, most_tile_rows(planner.target(), dtype, panel_of(sum)));
  }
  std::vector<int64_t> heights = up_to(most);
  std::erase_if(heights, [&](int64_t height) { return 2 * height < most; });
  return planner.knobs().choose("product.rows", usual, heights);
}

ProductLoops tile_product(Planner& planner, const BlockRef& consumer, int64_t tile_rows,
                          bool panels_outside) {
  const BlockRef sum = sum_under(planner, consumer);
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
  const bool is_heavy = work_of(planner.get(consumer)) > 12;
  const bool wide = is_heavy && planner.knobs().toggle("product.wide_epilogue", false);
  const bool rolled = is_heavy && planner.knobs().toggle("product.rolled_epilogue", false);
  planner.unroll(planner.vectorize_by(column, wide ? panel : lanes, Tail::Guard));
  if (!rolled) planner.unroll(row);

  Loops inner = planner.own_loops(sum);
  Loops depth(inner.begin() + static_cast<ptrdiff_t>(rank), inner.end());
  Loops order = depth;
  order.insert(order.end(), {inner[rank - 2], inner[rank - 1]});
  planner.reorder(order);
  unroll_tile(planner, inner[rank - 2], inner[rank - 1], lanes);
  ProductLoops loops{tiles, panels, sum, arrange_depth(planner, definition, std::move(depth)), panel};
  unroll_depth(planner, loops);
  // Whole tiles get an inner loop with no test of the row. Lowering moves the initialiser out in front of it.
  planner.annotate(loops.depth.front(), hint::kUnswitch, "true");
  return loops;
}

void prefetch_next_panel(Planner& planner, const ProductLoops& loops, const Expr& tile, const Expr& tiles) {
  const Block sum = planner.get(loops.sum);
  const Access packed = packed_access(sum);
  std::vector<Expr> start = start_of_tile(planner, loops, packed);
  start.back() = 0;
  const Expr depth = depth_of(sum);
  const Expr share = simplify(ceil_div(loops.panel * loops.unroll, tiles));
  const Expr iterations = simplify(floor_div(depth, loops.unroll));
  prefetch_along_depth(planner, loops, packed.buffer, start, depth * loops.panel + tile * iterations * share,
                       share);
}

bool product_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> sum = reduction_under(planner, root);
  const int64_t panel = sum ? panel_of(planner.get(*sum)) : 0;
  if (panel <= 0) return false;
  const Block definition = planner.get(*sum);
  const size_t rank = spatial_rank(definition);
  const Expr rows = definition.axes[rank - 2].extent;
  const DType dtype = output_of(definition)->dtype;
  const int64_t tile_rows = choose_tile_rows(planner, {definition}, rows);
  const int64_t depth = ample_estimate(depth_of(definition));
  const int64_t depth_bytes = depth * static_cast<int64_t>(runtime::size_of(dtype));
  const int64_t cache = planner.target().level2_bytes / 2;

  // If all of the right operand fits in the cache, each tile of rows meets every panel in turn, and the left
  // operand is read just once. Otherwise each panel meets a block of rows, and the right one is read once a
  // block.
  const bool panels_outside = planner.knobs().toggle(
      "product.panels_outside", depth_bytes * ample_estimate(definition.axes[rank - 1].extent) > cache / 2);
  Loops tasks = planner.own_loops(root);
  tasks.resize(rank - 2);
  const ProductLoops loops = tile_product(planner, root, tile_rows, panels_outside);
  const Loops tiles = panels_outside ? order_by_panels(planner, loops, tile_rows, cache / depth_bytes)
                                     : order_by_rows(planner, loops);
  tasks.insert(tasks.end(), tiles.begin(), tiles.end());
  if (loops.depth.size() == 1 && accesses_of(definition.body).size() == 4 &&
      ample_estimate(rows) > tile_rows && planner.knobs().toggle("product.prefetch_rows", false))
    prefetch_next_rows(planner, loops, tile_rows);
  if (tile_rows > 1 && planner.knobs().toggle("product.prefetch_epilogue", false))
    prefetch_epilogue(planner, root, loops, tile_rows);
  const int64_t vectors = (panel + planner.lanes(*sum) - 1) / planner.lanes(*sum);
  parallelize(
      planner, tasks,
      static_cast<double>(tile_rows * vectors) * (static_cast<double>(depth) + work_of(planner.get(root))));
  return true;
}

}  // namespace ingot::tir
