// A task takes a block of tiles and a panel of output channels. It makes the products of all cells in a
// buffer that fits the second-level cache, then transforms them back and runs the epilogue. The transforms
// are unrolled over a whole tile and vectorised across channels.

#include <algorithm>

#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/rules/cpu/cpu_rules.h"

namespace ingot::tir {
namespace {

/// For a block over [tile, row, column, channel] that has been attached under a single tile and vector.
void unroll_half(Planner& planner, const BlockRef& block, const LoopRef& at) {
  planner.set_scope(block, "local");
  planner.attach(block, at);
  const Loops loops = planner.own_loops(block);
  planner.reorder({loops[2], loops[1]});
  planner.unroll_all({loops[1], loops[2]});
  planner.vectorize(loops[3]);
}

/// Schedules the two halves of a transform. `loops` are the second half's tile, row, column and channel.
/// Returns the loop over vectors of channels.
LoopRef unroll_transform(Planner& planner, const Loops& loops, const BlockRef& first_half) {
  const auto [vectors, lane] = planner.split(loops[3], planner.lanes(first_half));
  planner.reorder({vectors, loops[1], loops[2], lane});
  unroll_half(planner, first_half, vectors);
  planner.unroll_all({loops[1], loops[2]});
  planner.vectorize(lane);
  return vectors;
}

void schedule_input(Planner& planner, const BlockRef& cells) {
  const BlockRef half = planner.with_role("winograd.half_in");
  unroll_transform(planner, planner.own_loops(cells), half);
  // A column of the patch is loaded just before it is used, which keeps down the registers in use.
  const Loops around = planner.loops(half);
  unroll_half(planner, planner.with_role("winograd.patch"), around.end()[-3]);
}

/// Computes a rough tile a row at a time, each in registers.
void schedule_direct(Planner& planner, const LoopRef& tile, int64_t panel) {
  const BlockRef direct = planner.with_role("winograd.direct");
  planner.pad_axis(direct, 3, panel);
  planner.set_scope(direct, "local");
  planner.attach(direct, tile);
  const Loops loops = planner.own_loops(direct);
  const LoopRef& column = loops[2];
  const LoopRef& channel = loops[3];
  planner.reorder({loops[4], loops[5], loops[6], column, channel});
  planner.unroll_all({column, planner.vectorize_by(channel, planner.lanes(direct), Tail::Guard)});
}

/// The peaks of windows, and the verdict on each tile. Those of pixels are an ordinary reduction of rows.
void schedule_peaks(Planner& planner) {
  const BlockRef is_rough = planner.with_role("winograd.is_rough");
  const BlockRef window_peak = planner.with_role("winograd.window_peak");
  row_rule(planner, is_rough);
  map_rule(planner, window_peak);
  planner.mark_done(is_rough);
  planner.mark_done(window_peak);
}

}  // namespace

bool winograd_rule(Planner& planner, const BlockRef& root) {
  if (planner.get(root).annotations[hint::kRole] != "winograd.output") return false;
  const BlockRef cells = planner.with_role("winograd.cells");
  const BlockRef products = planner.with_role("winograd.products");
  const Block sum = planner.get(sum_under(planner, products));
  const int64_t panel = panel_of(sum);
  const Expr tiles = sum.axes[1].extent;
  const int64_t cell_bytes = sum.axes[0].extent.integer() * static_cast<int64_t>(sizeof(float));
  const int64_t inputs = estimate(sum.axes[3].extent);
  const int64_t weight_bytes = cell_bytes * inputs * estimate(sum.axes[2].extent);
  const int64_t cache = planner.target().level2_bytes;
  const int64_t tile_rows = choose_tile_rows(planner, {sum}, tiles);
  Knobs& knobs = planner.knobs();

  // Each block reads all the weights. If they stay in cache, a block can be small; if not, it must be large
  // enough to be worth the trip.
  constexpr int64_t kTilesWorthATrip = 56;
  const bool weights_stay = weight_bytes <= cache * 3 / 4;
  const int64_t row_tiles = (estimate(tiles) + tile_rows - 1) / tile_rows;
  std::vector<int64_t> block_sizes{1, 2, 3, 4, 6, 9, 12, 18, 36};
  std::erase_if(block_sizes, [&](int64_t size) { return 2 * size > 3 * row_tiles; });
  const int64_t wanted =
      knobs.choose("winograd.block", weights_stay ? 2 : kTilesWorthATrip / tile_rows, block_sizes);
  const int64_t blocks = (row_tiles + wanted - 1) / wanted;
  const int64_t block_row_tiles = tiles.is_integer() ? (row_tiles + blocks - 1) / blocks : wanted;
  // With blocks enough for the threads, each transforms its own input. Otherwise that is a phase of its own.
  constexpr int64_t kEnoughBlocks = 8;
  const bool is_one_phase = blocks > 1 && knobs.toggle("winograd.one_phase", blocks >= kEnoughBlocks);
  const bool by_panels = blocks > 1 && !is_one_phase && knobs.toggle("winograd.panels_outside", false);

  const Loops loops = planner.own_loops(root);
  const auto [block, tile] = planner.split(loops[0], block_row_tiles * tile_rows);
  const auto [panels, column] = planner.split(loops[3], panel);
  const Loops tasks = by_panels ? Loops{panels, block} : Loops{block, panels};
  planner.reorder({tasks[0], tasks[1], tile, loops[1], loops[2], column});
  unroll_transform(planner, {tile, loops[1], loops[2], column}, planner.with_role("winograd.half_out"));
  schedule_direct(planner, tile, panel);
  schedule_peaks(planner);

  planner.attach(products, tasks[1]);
  const ProductLoops product = tile_product(planner, products, tile_rows, true);
  // Weights that take much of the cache are pushed out of it by the cells and the products.
  if (knobs.toggle("product.prefetch_panel", weight_bytes > cache / 2 || blocks == 1))
    prefetch_next_panel(planner, product, planner.get(product.rows).var, block_row_tiles);

  if (is_one_phase) planner.attach(cells, block);
  const LoopRef input_tiles = planner.own_loops(cells)[0];
  // With some numbers of channels, all tiles' cells would compete for the same sets of the first-level cache.
  if (const int64_t lanes = planner.lanes(cells); knobs.toggle("winograd.skew", false))
    planner.storage_align(cells, 0, 2 * lanes, lanes);
  schedule_input(planner, cells);
  planner.mark_done(cells);
  if (!is_one_phase) planner.parallel(input_tiles);
  planner.parallel(is_one_phase ? block : planner.fuse(tasks));
  return true;
}

}  // namespace ingot::tir
