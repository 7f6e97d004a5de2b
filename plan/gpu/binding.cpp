// What the GPU rules share, and the rules of last resort.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "plan/gpu/gpu_rules.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"
#include "tir/ir/hints.h"

namespace ingot::plan::gpu {
namespace {

/// Whether a statement holds all uses of some temporary. Each thread would need a copy, of unknown size.
bool has_own_temporary(const Function& function, const Stmt& statement) {
  const std::vector<Access> inside = accesses_of(statement);
  const std::vector<Access> everywhere = accesses_of(function.body);
  return std::ranges::any_of(function.temporaries, [&](const Buffer& buffer) {
    const auto count = std::ranges::count(inside, buffer, &Access::buffer);
    return count > 0 && count == std::ranges::count(everywhere, buffer, &Access::buffer);
  });
}

bool has_bound_loop(const Stmt& statement) {
  bool found = false;
  visit(statement,
        [&](const Stmt& part) { found |= part.as<For>() && part.as<For>()->kind == LoopKind::Bound; });
  return found;
}

bool try_spread(Planner& planner, const Loops& loops) {
  Planner attempt = planner;
  try {
    spread(attempt, loops, kUsualThreads);
  } catch (const ScheduleError&) {
    return false;
  }
  planner = std::move(attempt);
  return true;
}

}  // namespace

void spread(Planner& planner, const Loops& loops, int64_t threads) {
  if (loops.empty()) return;
  const LoopRef all = planner.join(loops);
  if (const Expr count = planner.extent(all); count.is_integer())
    threads =
        std::clamp<int64_t>((count.integer() + kWarpSize - 1) / kWarpSize * kWarpSize, kWarpSize, threads);
  const auto [block, thread] = planner.split(all, threads);
  planner.bind(block, "blockIdx.x");
  planner.bind(thread, "threadIdx.x");
}

void bind_blocks(Planner& planner, const Loops& loops) {
  if (!loops.empty()) planner.bind(planner.join(loops), "blockIdx.x");
}

int64_t widest_vector(const Block& block) {
  size_t widest = runtime::size_of(output_of(block)->dtype);
  for (const Access& access : accesses_of(block.body)) {
    if (access.buffer->dtype != DType::I64) widest = std::max(widest, runtime::size_of(access.buffer->dtype));
  }
  return kPieceBytes / static_cast<int64_t>(widest);
}

int64_t dividing_power(const Expr& extent, int64_t most) {
  auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
  while (power > 1 && !simplify(floor_mod(extent, power)).is_integer(0)) power /= 2;
  return power;
}

double points_of(const Block& block, size_t begin, size_t end) {
  double points = 1;
  for (size_t axis = begin; axis < end; ++axis)
    points *= static_cast<double>(estimate(block.axes[axis].extent));
  return points;
}

int64_t first_step(const Block& block, size_t axis, Access::Kind kind) {
  Substitution origin;
  for (const Axis& each : block.axes) origin[each.var] = 0;
  Substitution next = origin;
  next[block.axes[axis].var] = 1;
  const Buffer output = output_of(block);
  int64_t most = 0;
  for (const Access& access : accesses_of(block.body)) {
    if (access.kind != kind || (kind == Access::Kind::Read && access.buffer == output)) continue;
    // An index that comes from data is taken to stay put.
    const Expr position = rewrite(flatten_index(access.indices, access.buffer->shape), [](const Expr& part) {
      if (part.is(Op::Variable) && part->is_size) return Expr(ample_estimate(part));
      return part.is(Op::Load) ? like(part, 0) : part.is(Op::CheckedIndex) ? part.operand(0) : part;
    });
    const Expr step = simplify(substitute(position, next) - substitute(position, origin));
    if (step.is_integer()) most = std::max(most, std::abs(step.integer()));
  }
  return most;
}

bool fallback_rule(Planner& planner, const BlockRef& root) {
  const Block block = planner.get(root);
  // The points of loop-level code are independent by definition.
  if (block.annotations.contains(hint::kProcedure)) planner.annotate(root, "independent", "true");
  Loops loops = planner.own_loops(root);
  loops.resize(spatial_rank(block));
  // Lowering makes the threads of a block from its parallel loops.
  if (contains<For>(block.body, [](const For& loop) { return loop.kind == LoopKind::Parallel; })) {
    bind_blocks(planner, loops);
    return true;
  }
  // This says so in the trace, for whoever looks into a slow kernel.
  if (!block.axes.empty() && !block.annotations.contains(hint::kProcedure))
    planner.annotate(root, "fallback", "true");
  while (!loops.empty() && !try_spread(planner, loops)) loops.pop_back();
  return true;
}

void bind_outer_loops(Planner& planner) {
  const Function original = planner.function();
  for (const Stmt& nest : statements_of(original.body)) {
    if (has_bound_loop(nest) || has_own_temporary(original, nest)) continue;
    Loops loops;
    for (const For* loop = nest.as<For>(); loop != nullptr; loop = loop->body.as<For>())
      loops.push_back({loop->var.name()});
    while (!loops.empty() && !try_spread(planner, loops)) loops.pop_back();
  }
}

}  // namespace ingot::plan::gpu
