// Reductions that vectorise across their results: pools, depthwise convolutions, sums down columns.
//
// A tile is a few neighbouring positions by one vector of channels. With the window's last loop unrolled too,
// each input vector is loaded once for all the positions whose windows hold it.

#include <algorithm>

#include "plan/cpu/cpu_rules.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan {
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

/// A small image has too few rows to share out, so its tiles are also cut into blocks of channels.
void cut_channels(Planner& planner, const StageRef& result, int64_t tile_channels, Tile& tile) {
  constexpr int64_t kFewRows = 14;
  constexpr int64_t kTilesInTask = 8;
  const Expr channels = planner.extent(result.n());
  const int64_t rows = ample_estimate(planner.extent(tile.back().first));
  if (!channels.is_integer() || channels.integer() % tile_channels != 0 ||
      !planner.knobs().toggle("window.channel_blocks", rows <= kFewRows))
    return;
  std::vector<int64_t> counts = up_to(kTilesInTask);
  std::erase_if(counts, [&](int64_t count) { return channels.integer() / tile_channels % count != 0; });
  const int64_t tiles = planner.knobs().choose("window.block_tiles", counts.back(), counts);
  tile.emplace(tile.end() - (planner.knobs().toggle("window.blocks_outside", false) ? 1 : 0), result.n(),
               tiles * tile_channels);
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
void unroll_cells(Planner& planner, Loops cells) {
  const auto ends_within = [&](int64_t most) {
    return !cells.empty() && planner.extent(cells.back()).is_integer() &&
           planner.extent(cells.back()).integer() <= most;
  };
  if (!ends_within(7)) return;
  planner.unroll(cells.back());
  cells.pop_back();
  if (ends_within(5) && planner.knobs().toggle("window.unroll_rows", ends_within(3)))
    planner.unroll(cells.back());
}

/// Whether the reduction goes down the columns of long rows, and reads no element twice.
bool sums_long_rows(const Block& reduction) {
  constexpr int64_t kLongRow = 128;
  constexpr int64_t kManyRows = 64;
  const size_t rank = spatial_rank(reduction);
  int64_t rows = 1;
  for (size_t i = rank; i < reduction.axes.size(); ++i)
    rows *= std::min(ample_estimate(reduction.axes[i].extent), kManyRows);
  return rows >= kManyRows && ample_estimate(reduction.axes[rank - 1].extent) >= kLongRow &&
         reduction.body.as<Store>() && is_contiguous_along(reduction, rank - 1) &&
         std::ranges::all_of(accesses_of(reduction.body), [](const Access& access) {
           return std::ranges::all_of(access.indices,
                                      [](const Expr& index) { return variables_of(index).size() <= 1; });
         });
}

/// A register tile would take a few bytes from each page. So the results of a long strip stay in the
/// first-level cache, while the rows stream past.
void stream_rows(Planner& planner, Tiling& tiling, const StageRef& result, const StageRef& reduction) {
  constexpr int64_t kStrip = 1024;
  const int64_t lanes = planner.lanes(reduction);
  const Expr columns = planner.extent(result.n());
  const int64_t strip = planner.knobs().choose(
      "window.strip", tiles_in(even_tile(columns, kStrip), lanes) * lanes, doublings(64, 4 * kStrip));
  Tile tile = one_of_each({result.spatial.begin(), result.spatial.end() - 1});
  tile.emplace_back(result.n(), strip);
  planner.attach(reduction, tiling.cut(tile).back());
  const Loops rows = planner.loops_of(reduction.reduced);
  planner.reorder(rows + planner.loops_of(reduction.spatial));
  auto work = static_cast<double>(tiles_in(strip, lanes));
  for (const LoopRef& loop : rows) work *= static_cast<double>(ample_estimate(planner.extent(loop)));
  const auto in_vectors = [&](const Var& axis) {
    const LoopRef vectors = planner.vectorize_by(planner.loop(axis), 2 * lanes);
    planner.annotate(vectors, kPeelAnnotation, "true");
    return vectors;
  };
  in_vectors(result.n());
  // A core fetches several streams faster than one.
  constexpr int64_t kRowsAtOnce = 4;
  const LoopRef few_rows = planner.split(rows.back(), kRowsAtOnce).second;
  planner.reorder({in_vectors(reduction.n()), few_rows});
  planner.unroll(few_rows);
  tiling.share_out({}, work);
}

}  // namespace

void schedule_window(Planner& planner, Tiling& tiling, const StageRef& result, const StageRef& reduction) {
  const Block definition = planner.get(planner.block(reduction));
  const int64_t lanes = planner.lanes(reduction);
  const WindowTile registers = choose_window_tile(planner, definition, lanes);
  const bool has_positions = result.spatial.size() > 1;
  Tile tile = one_of_each(has_positions ? result.batch() : std::vector<Var>());
  const bool is_image = registers.positions > 1 && !tile.empty();
  // The planes of an image of a few channels are too few to share out, so they are cut into strips.
  constexpr int64_t kFewPlanes = 3;
  constexpr int64_t kTilesInStrip = 4;
  if (is_image && ample_estimate(planner.extent(tile.back().first)) <= kFewPlanes &&
      ample_estimate(planner.extent(result.m())) > 2 * kTilesInStrip * registers.positions) {
    tile.emplace_back(result.m(), kTilesInStrip * registers.positions);
  } else if (is_image) {
    cut_channels(planner, result, std::max(registers.channels, lanes), tile);
  }
  const Loops tiles = tiling.cut(tile);

  // Peeling leaves the tiles away from the borders with no test for padding.
  Loops inner{planner.cut(result.n(), registers.channels, Tail::Peel)};
  if (registers.positions > 1) {
    inner.insert(inner.begin(), planner.cut(result.m(), registers.positions, Tail::Peel));
    planner.reorder(inner + planner.loops_of({result.m(), result.n()}));
    planner.unroll(planner.loop(result.m()));
  } else if (has_positions) {
    inner.insert(inner.begin(), planner.loop(result.m()));
  }
  planner.attach(reduction, inner.back(), "local");
  planner.unroll(planner.vectorize_by(planner.loop(result.n()), lanes));

  const Loops cells = planner.loops_of(reduction.reduced);
  planner.reorder(cells + planner.loops_of(reduction.spatial));
  planner.unroll_all({planner.vectorize_by(planner.loop(reduction.n()), lanes)});
  if (registers.positions > 1) planner.unroll_all({planner.loop(reduction.m())});
  unroll_cells(planner, cells);

  auto work = static_cast<double>(registers.positions * tiles_in(registers.channels, lanes));
  for (const LoopRef& loop : is_image ? cells + inner : cells)
    work *= static_cast<double>(ample_estimate(planner.extent(loop)));
  // The peeled loops stay whole inside a task, and so do the rows of a strip.
  const auto is_within_tile = [&](const Var& axis) {
    return std::ranges::count(tiles, planner.loop(axis)) == 0;
  };
  for (const Var& axis : has_positions ? result.batch() : std::vector<Var>()) {
    if (is_within_tile(axis)) work *= static_cast<double>(ample_estimate(planner.extent(planner.loop(axis))));
  }
  tiling.share_out(is_image ? Loops() : inner, work);
}

bool window_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> reduction = reduction_under(planner, root);
  if (!reduction) return false;
  const Block definition = planner.get(*reduction);
  const size_t rank = spatial_rank(definition);
  const auto is_long_row = [&](size_t axis) {
    return ample_estimate(definition.axes[axis].extent) >= planner.lanes(*reduction) &&
           is_contiguous_along(definition, axis);
  };
  if (rank == 0 || (!is_long_row(rank - 1) && is_long_row(definition.axes.size() - 1))) return false;
  const StageRef result(planner.get(root));
  Tiling tiling(planner, result);
  (sums_long_rows(definition) ? stream_rows : schedule_window)(planner, tiling, result, StageRef(definition));
  return true;
}

}  // namespace ingot::plan
