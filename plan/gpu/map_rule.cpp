// Kernels that move memory. The threads of a warp must touch neighbouring elements, on both sides.

#include "plan/gpu/gpu_rules.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan::gpu {
namespace {

bool is_map(const Block& block) {
  return !block.axes.empty() && spatial_rank(block) == block.axes.size() &&
         !block.annotations.contains(hint::kProcedure);
}

/// The most elements that one thread can take from the end of the axes, with each access still one vector.
int64_t usual_vector(const Block& map) {
  const size_t rank = map.axes.size();
  if (are_collapsible(map, 0, rank)) return widest_vector(map);
  Expr run = map.axes.back().extent;
  for (size_t first = rank - 1; first > 0 && are_collapsible(map, first - 1, rank); --first)
    run = run * map.axes[first - 1].extent;
  return first_step(map, rank - 1, Access::Kind::Read) <= 1 ? dividing_power(run, widest_vector(map)) : 1;
}

/// The axis that is long enough for a tile, and along which the accesses of a kind are contiguous.
std::optional<size_t> contiguous_axis(const Block& map, Access::Kind kind) {
  constexpr int64_t kShortestSide = 7;
  for (size_t axis = map.axes.size(); axis-- > 0;) {
    const Expr& extent = map.axes[axis].extent;
    const bool is_long =
        extent.is_integer() ? extent.integer() >= kShortestSide : !Analyzer().can_prove(extent <= kWarpSize);
    if (is_long && first_step(map, axis, kind) == 1) return axis;
  }
  return std::nullopt;
}

/// A warp takes a line of the tile at a time.
void bind_lines(Planner& planner, const LoopRef& lines, const LoopRef& along, int64_t warps) {
  planner.reorder({lines, along});
  const auto [rounds, warp] = planner.split(lines, warps);
  planner.unroll(rounds);
  planner.bind(warp, "threadIdx.y");
  planner.bind(along, "threadIdx.x");
}

}  // namespace

bool map_rule(Planner& planner, const BlockRef& root) {
  const Block map = planner.get(root);
  if (!is_map(map)) return false;
  Knobs& knobs = planner.knobs();
  const int64_t lanes = knobs.choose("gpu_map.vector", usual_vector(map), doublings(1, widest_vector(map)));
  const int64_t threads = knobs.choose("gpu_map.threads", kUsualThreads, doublings(64, 512));
  LoopRef points = planner.join(planner.own_loops(root));
  if (lanes > 1) points = planner.vectorize_by(points, lanes, Tail::Guard);
  spread(planner, {points}, threads);
  return true;
}

bool transpose_rule(Planner& planner, const BlockRef& root) {
  const Block map = planner.get(root);
  if (!is_map(map) || !map.body.as<Store>()) return false;
  const std::optional<size_t> read = contiguous_axis(map, Access::Kind::Read);
  const std::optional<size_t> written = contiguous_axis(map, Access::Kind::Write);
  if (!read || !written || first_step(map, *written, Access::Kind::Read) <= 1) return false;
  const int64_t warps = planner.knobs().choose("gpu_transpose.warps", 8, doublings(2, 16));

  // The block computes a tile in the order of its reads, into shared memory. A copy writes that out.
  const BlockRef copy = planner.cache_write(root, "shared");
  Loops tiles = planner.own_loops(copy);
  Loops square;
  for (const size_t axis : {*read, *written}) {
    const auto [outer, inner] = planner.split(tiles[axis], kWarpSize);
    tiles[axis] = outer;
    square.push_back(inner);
  }
  planner.reorder(tiles + square);
  planner.attach(root, tiles.back());

  const Loops within = planner.own_loops(root);
  bind_lines(planner, within[*written], within[*read], warps);
  bind_lines(planner, square.front(), square.back(), warps);
  // An odd stride puts the elements of a column in different banks.
  planner.storage_align(root, std::min(*read, *written), 2, 1);
  bind_blocks(planner, tiles);
  return true;
}

}  // namespace ingot::plan::gpu
