#include <algorithm>

#include "plan/cpu/cpu_rules.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan {
namespace {

/// The elements of a cache line, for most types.
constexpr int64_t kLineElements = 16;

/// How many of the loads neither stay put nor move to the next element when the axis goes up by one.
int64_t count_jumps(const Block& map, size_t axis) {
  return std::ranges::count_if(loads_along(map, map.axes[axis].var), [&](const Access& load) {
    const std::optional<Expr> stride = stride_of(load, map, axis);
    return !stride || !(stride->is_integer(0) || stride->is_integer(1) || stride->is(Op::Cast));
  });
}

/// An axis along which the loads are more nearly contiguous than along the last, as those of a transpose are.
std::optional<size_t> axis_of_loads(const Block& map) {
  std::optional<size_t> best;
  if (map.axes.size() < 2) return best;
  int64_t fewest = count_jumps(map, map.axes.size() - 1);
  for (size_t axis = map.axes.size() - 1; fewest > 0 && axis-- > 0;) {
    if (map.axes[axis].extent.is_integer(1) || loads_along(map, map.axes[axis].var).empty()) continue;
    if (const int64_t jumps = count_jumps(map, axis); jumps < fewest)
      std::tie(best, fewest) = std::pair(axis, jumps);
  }
  return best;
}

/// Computes a square tile in the order of its loads, and then writes it out in the order of the result. Each
/// cache line is used up at once, so it does not matter that those of a tile may all compete for one set.
void transpose_in_tiles(Planner& planner, const BlockRef& root, size_t across) {
  const Block block = planner.get(root);
  const BlockRef copy = planner.cache_write(root, "local");
  Loops tiles = planner.own_loops(copy);
  const size_t last = tiles.size() - 1;
  // From main memory, lines come faster in pairs.
  const Expr elements = simplify(product(output_of(block)->shape));
  const bool is_large =
      elements.is_integer() && elements.integer() > 4 * planner.target().level2_bytes &&
      std::min(estimate(block.axes[across].extent), estimate(block.axes[last].extent)) >= 2 * kLineElements;
  const int64_t side =
      planner.knobs().choose("map.tile", (is_large ? 2 : 1) * kLineElements, doublings(8, 4 * kLineElements));
  Loops square;
  for (const size_t axis : {across, last}) {
    const auto [outer, inner] = planner.split(tiles[axis], side);
    tiles[axis] = outer;
    square.push_back(inner);
  }
  // A few tiles in a row make runs of stores that are long enough for the hardware to foresee.
  constexpr int64_t kTilesInRun = 32;
  if (ample_estimate(block.axes[last].extent) >= kTilesInRun * side ||
      !block.axes[last].extent.is_integer()) {
    const auto [runs, within] = planner.split(tiles[last], kTilesInRun);
    tiles[last] = within;
    tiles.insert(tiles.begin() + static_cast<ptrdiff_t>(across), runs);
  }
  planner.reorder(tiles + square);
  planner.attach(root, tiles.back());
  // A vector is put together from scattered elements faster than it is taken apart into them.
  std::vector<Var> indices;
  for (size_t axis = 0; axis <= last; ++axis) indices.emplace_back("d" + std::to_string(axis));
  Indices positions(indices.begin(), indices.end());
  std::swap(positions[across], positions[last]);
  planner.transform_layout(output_of(planner.get(root))->name, indices, positions);
  const Loops within = planner.own_loops(root);
  planner.reorder({within[last], within[across]});
  planner.unroll_all({planner.vectorize_by(within[across], planner.lanes(root))});
  planner.unroll_all({planner.vectorize_by(square.back(), planner.lanes(root))});
  planner.annotate(within[last], hint::kUnswitch, "true");
  // With every column's place known, a whole tile is turned round in registers.
  const auto [once, columns] = planner.split(square.front(), side);
  planner.annotate(once, hint::kUnswitch, "true");
  planner.unroll(columns);
  planner.annotate(columns, hint::kOnlyUnguarded, "true");
  planner.mark_done(copy);
  parallelize(planner, tiles,
              (work_of(block) + 8) * static_cast<double>(side * tiles_in(side, planner.lanes(root))));
}

/// Where maps feed the root plane by plane, as the passes of a resize do, each plane goes through them all
/// while it is in cache. Says whether they do.
bool compute_by_planes(Planner& planner, const BlockRef& root) {
  constexpr int64_t kEnoughPlanes = 16;
  const size_t axes = planner.get(root).axes.size();
  if (axes < 3) return false;
  const size_t rank = axes - 2;
  Loops planes = planner.own_loops(root);
  planes.resize(rank);
  double count = 1;
  for (const LoopRef& loop : planes) count *= static_cast<double>(estimate(planner.extent(loop)));
  const std::vector<BlockRef> steps = row_producers(planner, root, rank);
  const auto is_map = [&](const BlockRef& step) {
    return !planner.get(step).init && planner.get(step).axes.size() == axes;
  };
  if (count < kEnoughPlanes || steps.empty() || !std::ranges::all_of(steps, is_map)) return false;
  schedule_rows(planner, root, planes, steps);
  return true;
}

/// The size by which loads divide the last axis, as where a reshape has joined channels to pixels. Null if
/// there is none, or if vectors would never straddle a multiple of it.
Expr period_of_loads(const Block& map, int64_t lanes) {
  const Axis& axis = map.axes.back();
  Expr period;
  for (const Access& load : loads_along(map, axis.var)) {
    for (const Expr& index : load.indices) {
      visit(index, [&](const Expr& part) {
        if (part.is(Op::FloorDiv) && part.operand(0) == axis.var && !period) period = part.operand(1);
      });
    }
  }
  if (!period || !simplify(floor_mod(axis.extent, period)).is_integer(0)) return {};
  return !period.is_integer() || (period.integer() > 2 * lanes && period.integer() % lanes != 0) ? period
                                                                                                 : Expr();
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
  const Expr period =
      planner.extent(loops.back()) == map.axes.back().extent ? period_of_loads(map, lanes) : Expr();
  if (period) {
    const auto [periods, within] = planner.split(loops.back(), period);
    loops.back() = periods;
    loops.push_back(within);
  }
  // A short last axis takes in those before it, where memory allows.
  while (!period && loops.size() > first_axis + 1 && !fills_vectors() &&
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
  constexpr int64_t kShortest = 4;
  const std::optional<size_t> across = axis_of_loads(block);
  const auto length = [&](size_t axis) { return ample_estimate(block.axes[axis].extent); };
  if (across && length(*across) >= kShortest && length(block.axes.size() - 1) >= kShortest) {
    transpose_in_tiles(planner, root, *across);
  } else if (!compute_by_planes(planner, root)) {
    parallelize(planner, vectorize_map(planner, root), work_of(block));
  }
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
