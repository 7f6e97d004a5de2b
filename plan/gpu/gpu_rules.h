#pragma once

#include "plan/planner.h"

namespace ingot::plan::gpu {

// Each rule makes one kernel of `root` and the producers that it attaches, or returns false if it does not
// apply.

/// Reductions that are short or many, as those of pools and depthwise convolutions are: a thread does a few.
bool window_rule(Planner& planner, const BlockRef& root);
/// Reductions that a group of threads shares, with the steps around them, as in softmax and the norms.
bool row_rule(Planner& planner, const BlockRef& root);
/// Blocks with no reduction that read along one axis and write along another.
bool transpose_rule(Planner& planner, const BlockRef& root);
/// Other blocks with no reduction.
bool map_rule(Planner& planner, const BlockRef& root);
/// Anything: one thread for each point of the spatial axes, or a GPU block if it has parallel loops.
bool fallback_rule(Planner& planner, const BlockRef& root);

/// For a program that comes with loops of its own: binds as many of the outer ones of each nest as can be.
void bind_outer_loops(Planner& planner);

/// The blocks of a scheduled program in which fewer threads than a warp each take thousands of steps, or as
/// many as a size says.
std::vector<std::string> find_serial_work(const Function& scheduled);

// The parts that rules have in common.

/// The threads of a GPU block, where nothing speaks for another number.
inline constexpr int64_t kUsualThreads = 256;

/// Gives each iteration of a nest a thread of its own, in blocks of at most `threads`.
void spread(Planner& planner, const Loops& loops, int64_t threads);
/// Fuses a nest into the grid. All goes to x, which is the one dimension that a launch does not soon outgrow.
void bind_blocks(Planner& planner, const Loops& loops);

/// How many elements of the widest buffer that a block touches, but for indices, make the widest load.
int64_t widest_vector(const Block& block);
/// The largest power of two, up to `most`, that is known to divide an extent.
int64_t dividing_power(const Expr& extent, int64_t most);
/// The likely number of points of the axes in [begin, end).
double points_of(const Block& block, size_t begin, size_t end);
/// How far the block's accesses of one kind move, at most, with the first step along an axis. Unlike a
/// stride, this is known for the tangled indices of windows and reshapes too.
int64_t first_step(const Block& block, size_t axis, Access::Kind kind);

}  // namespace ingot::plan::gpu
