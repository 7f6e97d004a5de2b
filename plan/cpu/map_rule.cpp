#include <algorithm>

#include "plan/cpu/cpu_rules.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan {
namespace {

/// Where a load jumps along the last axis, as a transposing one does, the axis along which it is contiguous.
std::optional<size_t> transposed_axis(const Block& map) {
  const size_t last = map.axes.size() - 1;
  const auto is_one = [](const std::optional<Expr>& stride) { return stride && stride->is_integer(1); };
  for (const Access& access : accesses_of(map.body)) {
    const std::optional<Expr> jump = stride_of(access, map, last);
    for (size_t axis = 0; jump && !jump->is_integer(0) && !is_one(jump) && axis < last; ++axis) {
      if (is_one(stride_of(access, map, axis))) return axis;
    }
  }
  return std::nullopt;
}

}  // namespace

Loops vectorize_map(Planner& planner, const BlockRef& block, size_t first_axis) {
  const Block map = planner.get(block);
  Loops loops = planner.own_loops(block);
  if (loops.size() <= first_axis) return loops;
  const int64_t lanes = planner.lanes(block);
  const auto fills_vectors = [&] {
    const Expr length = planner.extent(loops.back());
    return length.is_integer() && length.integer() % lanes == 0;
  };
  // A short last axis takes in those before it, where memory allows.
  while (loops.size() > first_axis + 1 && !fills_vectors() &&
         are_collapsible(map, loops.size() - 2, map.axes.size())) {
    const LoopRef inner = loops.back();
    loops.pop_back();
    loops.back() = planner.fuse({loops.back(), inner});
  }
  constexpr int64_t kFewestLanes = 4;
  const int64_t length = ample_estimate(planner.extent(loops.back()));
  if (length < kFewestLanes) return loops;
  // Several vectors at once interleave their chains of dependent instructions.
  const int64_t vectors =
      planner.knobs().choose("map.vectors", 1, doublings(1, std::min<int64_t>(length / lanes, 4)));
  loops.back() = planner.vectorize_by(loops.back(), vectors * lanes, Tail::Peel);
  return loops;
}

bool map_rule(Planner& planner, const BlockRef& root) {
  const Block block = planner.get(root);
  if (spatial_rank(block) != block.axes.size() || block.annotations.contains(hint::kProcedure)) return false;
  Loops loops = vectorize_map(planner, root);
  double work = work_of(block);
  const std::optional<size_t> across = loops.size() > 1 ? transposed_axis(block) : std::nullopt;
  if (across && *across + 1 < loops.size()) {
    // Square tiles use up each cache line that they touch.
    constexpr int64_t kLineElements = 16;
    const int64_t length = ample_estimate(planner.extent(loops[*across]));
    const int64_t side = planner.knobs().choose("map.tile", std::min(kLineElements, length),
                                                doublings(4, std::min(4 * kLineElements, length)));
    const auto [tiles, within] = planner.split(loops[*across], side);
    loops[*across] = tiles;
    Loops order = loops;
    order.push_back(within);
    planner.reorder(order);
    work *= static_cast<double>(side * planner.lanes(root));
  }
  parallelize(planner, loops, work);
  return true;
}

bool fallback_rule(Planner& planner, const BlockRef& root) {
  const Block block = planner.get(root);
  Loops loops = planner.own_loops(root);
  double work = work_of(block);
  for (size_t i = spatial_rank(block); i < loops.size(); ++i)
    work *= static_cast<double>(ample_estimate(block.axes[i].extent));
  if (block.annotations.contains(hint::kProcedure)) {
    // Its points are independent by definition, and it has loops of its own.
    planner.annotate(root, "independent", "true");
    work *= 64;
  }
  loops.resize(spatial_rank(block));
  parallelize(planner, loops, work);
  return true;
}

}  // namespace ingot::plan
