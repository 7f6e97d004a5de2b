// Reductions that vectorise across their results: pools, depthwise convolutions, sums down columns.
//
// A tile is a few neighbouring positions by one vector of channels. With the window's last loop unrolled too,
// each input vector is loaded once for all the positions whose windows hold it.

#include <algorithm>

#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"
#include "tir/rules/cpu/cpu_rules.h"

namespace ingot::tir {
namespace {

/// The size of the fewest equal tiles that cover an extent.
int64_t even_tile(const Expr& extent, int64_t largest) {
  if (!extent.is_integer()) return largest;
  const int64_t tiles = (extent.integer() + largest - 1) / largest;
  return (extent.integer() + tiles - 1) / tiles;
}

/// All such sizes in a range.
std::vector<int64_t> even_tiles(const Expr& extent, int64_t least, int64_t most) {
  std::vector<int64_t> sizes;
  for (int64_t largest = least; largest <= most; ++largest) sizes.push_back(even_tile(extent, largest));
  return sizes;
}

/// A product whose result the reduction slides its window over.
std::optional<BlockRef> feeder_of(const Planner& planner, const BlockRef& reduction) {
  for (const BlockRef& producer : planner.producers(reduction)) {
    if (planner.get(producer).annotations[hint::kRole] == "expansion") return producer;
  }
  return std::nullopt;
}

/// Cuts [image, row, column, channel] into strips of rows by panels of channels, each small enough that its
/// part of the feeder's result stays in cache. Returns the loops over images, strips and panels, then those
/// within.
Loops cut_into_strips(Planner& planner, const Loops& loops, const Block& product) {
  constexpr int64_t kMostRows = 14;
  const int64_t panel = panel_of(product);
  const Expr rows = planner.extent(loops[1]);
  const int64_t row_bytes = estimate(floor_div(product.axes[1].extent, planner.extent(loops[0]) * rows)) *
                            panel * static_cast<int64_t>(sizeof(float));
  const int64_t fitting = planner.target().level2_bytes / 3 / std::max<int64_t>(row_bytes, 1);
  const int64_t strip_rows =
      planner.knobs().choose("window.strip_rows", even_tile(rows, std::clamp<int64_t>(fitting, 4, kMostRows)),
                             even_tiles(rows, 2, 2 * kMostRows));
  const auto [strips, row] = planner.split(loops[1], strip_rows);
  const auto [panels, channel] = planner.split(loops[3], panel);
  Loops order{loops[0], strips, panels, row, loops[2], channel};
  planner.reorder(order);
  return order;
}

/// A small image has too few rows to share out, so this moves a loop over blocks of channels out beside them.
void share_out_channels(Planner& planner, Loops& loops, int64_t tile_channels) {
  constexpr int64_t kFewRows = 14;
  constexpr int64_t kTilesInTask = 8;
  const Expr channels = planner.extent(loops.back());
  if (!channels.is_integer() || channels.integer() % tile_channels != 0 ||
      !planner.knobs().toggle("window.channel_blocks",
                              ample_estimate(planner.extent(loops.end()[-3])) <= kFewRows))
    return;
  std::vector<int64_t> counts = up_to(kTilesInTask);
  std::erase_if(counts, [&](int64_t count) { return channels.integer() / tile_channels % count != 0; });
  const int64_t tiles = planner.knobs().choose("window.block_tiles", counts.back(), counts);
  const auto [blocks, within] = planner.split(loops.back(), tiles * tile_channels);
  loops.back() = within;
  loops.insert(loops.end() - (planner.knobs().toggle("window.blocks_outside", false) ? 3 : 2), blocks);
  planner.reorder(loops);
}

struct WindowTile {
  int64_t positions;
  int64_t channels;
};

/// Eight sums hide the latency of an addition. Where there are no neighbouring positions, channels make them
/// up.
WindowTile choose_window_tile(Planner& planner, const Block& reduction, int64_t lanes) {
  constexpr int64_t kSums = 8;
  const size_t rank = spatial_rank(reduction);
  const int64_t registers = planner.target().vector_registers;
  const Expr row = rank >= 2 ? reduction.axes[rank - 2].extent : 1;
  // A wide window reaches far past its tile, which then does better to be as wide as the registers allow.
  const Expr& cells = reduction.axes.back().extent;
  const bool is_wide =
      reduction.axes.size() > rank + 1 && cells.is_integer() && cells.integer() >= 5 && cells.integer() <= 7;
  const int64_t largest = registers < 32 ? kSums - 1 : is_wide ? 14 : kSums;
  const int64_t positions =
      planner.knobs().choose("window.positions", even_tile(row, largest), even_tiles(row, 2, registers / 2));
  const int64_t channels = ample_estimate(reduction.axes[rank - 1].extent);
  const int64_t all_vectors = (channels + lanes - 1) / lanes;
  const int64_t vectors =
      planner.knobs().choose("window.vectors", positions > 1 ? 1 : even_tile(all_vectors, kSums / 2),
                             even_tiles(all_vectors, 1, std::min(kSums, registers / 2 / positions)));
  return {positions, std::min(vectors * lanes, channels)};
}

/// Unrolls the window's last loop if it is short, and perhaps the one before it.
void unroll_cells(Planner& planner, const Loops& cells) {
  const auto is_within = [&](const LoopRef& loop, int64_t most) {
    return planner.extent(loop).is_integer() && planner.extent(loop).integer() <= most;
  };
  if (cells.empty() || !is_within(cells.back(), 7)) return;
  planner.unroll(cells.back());
  if (cells.size() > 1 && is_within(cells.end()[-2], 5) &&
      planner.knobs().toggle("window.unroll_rows", false))
    planner.unroll(cells.end()[-2]);
}

/// Tiles the last two of the root's loops, which become the loops over tiles, and computes each tile of the
/// reduction in registers.
void tile_window(Planner& planner, Loops& loops, const BlockRef& reduction, const WindowTile& tile) {
  const int64_t lanes = planner.lanes(reduction);
  const auto [channel_tiles, channel] = planner.split(loops.back(), tile.channels, Tail::Peel);
  loops.back() = channel_tiles;
  if (tile.positions > 1) {
    // Peeling leaves the tiles away from the borders with no test for padding.
    const auto [position_tiles, position] = planner.split(loops.end()[-2], tile.positions, Tail::Peel);
    planner.reorder({position_tiles, channel_tiles, position, channel});
    planner.unroll(position);
    loops.end()[-2] = position_tiles;
  }
  planner.set_scope(reduction, "local");
  planner.attach(reduction, channel_tiles);
  planner.unroll(planner.vectorize_by(channel, lanes, Tail::Guard));

  Loops inner = planner.own_loops(reduction);
  const Loops cells(inner.begin() + static_cast<ptrdiff_t>(spatial_rank(planner.get(reduction))),
                    inner.end());
  std::rotate(inner.begin(), inner.end() - std::ssize(cells), inner.end());
  planner.reorder(inner);
  planner.unroll(planner.vectorize_by(inner.back(), lanes, Tail::Guard));
  if (tile.positions > 1) planner.unroll(inner.end()[-2]);
  unroll_cells(planner, cells);
}

void schedule_with_feeder(Planner& planner, Loops loops, const BlockRef& reduction, const WindowTile& tile,
                          const BlockRef& feeder) {
  const Block product = planner.get(sum_under(planner, feeder));
  loops = cut_into_strips(planner, loops, product);
  tile_window(planner, loops, reduction, tile);
  loops.resize(3);
  planner.attach(feeder, loops.back());
  const int64_t rows = choose_tile_rows(planner, {product}, product.axes[1].extent);
  planner.annotate(tile_product(planner, feeder, rows, false).rows, kPeelAnnotation, "true");
  planner.parallel(planner.fuse(loops));
}

}  // namespace

bool window_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> reduction = reduction_under(planner, root);
  if (!reduction) return false;
  const Block definition = planner.get(*reduction);
  const size_t rank = spatial_rank(definition);
  const int64_t lanes = planner.lanes(*reduction);
  const auto is_long_row = [&](size_t axis) {
    return ample_estimate(definition.axes[axis].extent) >= lanes && is_contiguous_along(definition, axis);
  };
  if (rank == 0 || (!is_long_row(rank - 1) && is_long_row(definition.axes.size() - 1))) return false;

  const WindowTile tile = choose_window_tile(planner, definition, lanes);
  Loops tasks = planner.own_loops(root);
  if (const std::optional<BlockRef> feeder = feeder_of(planner, *reduction)) {
    schedule_with_feeder(planner, tasks, *reduction, tile, *feeder);
    return true;
  }
  const bool is_image = tile.positions > 1 && rank > 2;
  if (is_image) share_out_channels(planner, tasks, std::max(tile.channels, lanes));
  tile_window(planner, tasks, *reduction, tile);

  const int64_t vectors = tile.positions * ((tile.channels + lanes - 1) / lanes);
  auto work = static_cast<double>(vectors);
  for (const Axis& axis : std::span(definition.axes).subspan(rank))
    work *= static_cast<double>(ample_estimate(axis.extent));
  // The peeled loops stay whole inside a task.
  for (int i = 0; is_image && i < 2; ++i) {
    work *= static_cast<double>(ample_estimate(planner.extent(tasks.back())));
    tasks.pop_back();
  }
  parallelize(planner, tasks, work);
  return true;
}

}  // namespace ingot::tir
