// Reductions that vectorise across their results: pools, depthwise convolutions, sums down columns.
//
// A tile is a few neighbouring positions by one vector of channels. With the window's last loop unrolled too,
// each input vector is loaded once for all the positions whose windows hold it.

#include <algorithm>

#include "tir/arith/estimate.h"
#include "tir/rules/cpu/cpu_rules.h"

namespace ingot::tir {
namespace {

/// The size of the fewest equal tiles that cover an extent.
int64_t even_tile(const Expr& extent, int64_t largest) {
  if (!extent.is_integer()) return largest;
  const int64_t tiles = (extent.integer() + largest - 1) / largest;
  return (extent.integer() + tiles - 1) / tiles;
}

}  // namespace

bool window_rule(Planner& planner, const BlockRef& root) {
  const std::optional<BlockRef> reduction = reduction_under(planner, root);
  if (!reduction) return false;
  const BlockRef& total = *reduction;
  const Block definition = planner.get(total);
  const size_t rank = spatial_rank(definition);
  const int64_t lanes = planner.lanes(total);
  const auto is_long_row = [&](size_t axis) {
    return ample_estimate(definition.axes[axis].extent) >= lanes && is_contiguous_along(definition, axis);
  };
  if (rank == 0 || (!is_long_row(rank - 1) && is_long_row(definition.axes.size() - 1))) return false;

  // Eight sums hide the latency of an addition. Where there are no neighbouring positions, channels make them
  // up.
  constexpr int64_t kSums = 8;
  const int64_t largest = planner.target().vector_registers >= 32 ? kSums : kSums - 1;
  const int64_t positions = rank >= 2 ? even_tile(definition.axes[rank - 2].extent, largest) : 1;
  const Expr channels = definition.axes[rank - 1].extent;
  const int64_t vectors =
      positions > 1 ? 1 : even_tile(Expr((ample_estimate(channels) + lanes - 1) / lanes), kSums / 2);
  const int64_t width =
      channels.is_integer() ? std::min(vectors * lanes, channels.integer()) : vectors * lanes;

  Loops tasks = planner.own_loops(root);
  const auto [channel_tiles, channel] = planner.split(tasks.back(), width, Tail::Peel);
  tasks.back() = channel_tiles;
  if (positions > 1) {
    // Peeling leaves the tiles away from the borders with no test for padding.
    const auto [position_tiles, position] = planner.split(tasks[rank - 2], positions, Tail::Peel);
    planner.reorder({position_tiles, channel_tiles, position, channel});
    planner.unroll(position);
    tasks[rank - 2] = position_tiles;
  }
  planner.set_scope(total, "local");
  planner.attach(total, channel_tiles);
  planner.unroll(planner.vectorize_by(channel, lanes, Tail::Guard));

  Loops inner = planner.own_loops(total);
  const LoopRef last_cell = inner.back();
  std::rotate(inner.begin(), inner.begin() + static_cast<ptrdiff_t>(rank), inner.end());
  planner.reorder(inner);
  planner.unroll(planner.vectorize_by(inner.back(), lanes, Tail::Guard));
  if (positions > 1) planner.unroll(inner.end()[-2]);
  constexpr int64_t kShortLoop = 7;
  if (const Expr cells = planner.extent(last_cell); cells.is_integer() && cells.integer() <= kShortLoop)
    planner.unroll(last_cell);

  double work = static_cast<double>(positions * vectors);
  for (size_t i = rank; i < definition.axes.size(); ++i)
    work *= static_cast<double>(ample_estimate(definition.axes[i].extent));
  // The peeled loops stay whole inside a task.
  for (int i = 0; i < 2 && positions > 1 && rank > 2; ++i) {
    work *= static_cast<double>(ample_estimate(planner.extent(tasks.back())));
    tasks.pop_back();
  }
  planner.parallelize(tasks, work);
  return true;
}

}  // namespace ingot::tir
