#include "tir/arith/estimate.h"
#include "tir/rules/cpu/cpu_rules.h"
#include "tir/rules/hints.h"

namespace ingot::tir {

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
  if (ample_estimate(planner.extent(loops.back())) >= kFewestLanes)
    loops.back() = planner.vectorize_by(loops.back(), lanes, Tail::Peel);
  return loops;
}

bool map_rule(Planner& planner, const BlockRef& root) {
  const Block block = planner.get(root);
  if (spatial_rank(block) != block.axes.size() || block.annotations.contains(hint::kProcedure)) return false;
  planner.parallelize(vectorize_map(planner, root), work_of(block));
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
  planner.parallelize(loops, work);
  return true;
}

}  // namespace ingot::tir
