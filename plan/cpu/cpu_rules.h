#pragma once

#include "plan/tiling.h"

namespace ingot::plan {

// Each rule schedules `root` and the producers that it attaches, or returns false if it does not apply.

/// Reductions whose results lie side by side, as those of pools and depthwise convolutions do.
bool window_rule(Planner& planner, const BlockRef& root);
/// Reductions along rows, as in softmax and the norms: all of a row's steps run while it is in cache.
bool row_rule(Planner& planner, const BlockRef& root);
/// Blocks with no reduction.
bool map_rule(Planner& planner, const BlockRef& root);
/// Anything: threads over the outer spatial loops.
bool fallback_rule(Planner& planner, const BlockRef& root);

// The parts that rules and algorithms have in common.

/// Makes tasks of the outer part of a nest, each large enough to be worth handing to a thread. `work` is the
/// number of vector operations that one iteration of the innermost of these loops takes.
void parallelize(Planner& planner, Loops loops, double work);
/// The schedule of `window_rule`, for a result that takes the reduction one for one.
void schedule_window(Planner& planner, Tiling& tiling, const StageRef& result, const StageRef& reduction);
/// Vectorises a block that has its own loops and no reduction. Returns those that are left.
Loops vectorize_map(Planner& planner, const BlockRef& block, size_t first_axis = 0);
/// Vectorises a map or reduction along the axes after its first `rank`. Returns its work for one row.
double vectorize_row(Planner& planner, const BlockRef& block, size_t rank);
/// The producers, direct or not, that only `block` and each other need, and only row by row. Last first.
std::vector<BlockRef> row_producers(const Planner& planner, const BlockRef& block, size_t rank);
/// Computes those `steps` and then the root for one row at a time. `rows` are the root's first loops.
void schedule_rows(Planner& planner, const BlockRef& root, const Loops& rows,
                   const std::vector<BlockRef>& steps);

}  // namespace ingot::plan
