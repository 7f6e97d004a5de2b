#include "tir/rules/rules.h"

#include <algorithm>

#include "tir/rules/cpu/cpu_rules.h"
#include "tir/rules/gpu/gpu_rules.h"

namespace ingot::tir {
namespace {

using Rule = bool (*)(Planner&, const BlockRef&);

/// The most specific first, and the one that takes anything last.
constexpr Rule kCpuRules[] = {
    attention_rule, attention_step_rule, streamed_product_rule, widened_product_rule,
    winograd_rule,  product_rule,        window_rule,           row_rule,
    map_rule,       fallback_rule};
constexpr Rule kGpuRules[] = {gpu::attention_rule, gpu::product_rule, gpu::window_rule,  gpu::row_rule,
                              gpu::transpose_rule, gpu::map_rule,     gpu::fallback_rule};

/// Whether the block sits in a nest of its own, with one whole serial loop for each axis.
bool is_plain_nest(Stmt statement) {
  std::vector<const For*> loops;
  for (; statement.as<For>(); statement = loops.back()->body) loops.push_back(statement.as<For>());
  const auto* block = statement.as<Block>();
  const auto walks = [](const For* loop, const Axis& axis) {
    return axis.binding == loop->var && axis.extent == loop->extent && loop->kind == LoopKind::Serial;
  };
  return block && output_of(*block) && std::ranges::equal(loops, block->axes, walks) &&
         std::ranges::is_sorted(block->axes, {}, &Axis::kind);
}

bool is_empty(const Block& block) {
  return std::ranges::any_of(block.axes, [](const Axis& axis) { return axis.extent.is_integer(0); });
}

}  // namespace

Schedule schedule_by_rule(const Function& function, const Target& target) {
  Knobs usual;
  return schedule_by_rule(function, target, usual);
}

Schedule schedule_by_rule(const Function& function, const Target& target, Knobs& knobs) {
  Planner planner(function, target, knobs);
  if (!std::ranges::all_of(statements_of(function.body), is_plain_nest)) {
    if (target.gpu) gpu::bind_outer_loops(planner);
    return std::move(planner);
  }
  std::span<const Rule> rules = target.gpu ? std::span<const Rule>(kGpuRules) : kCpuRules;
  std::vector<BlockRef> blocks = planner.blocks();
  if (std::ranges::any_of(blocks, [&](const BlockRef& block) { return is_empty(planner.get(block)); }))
    rules = rules.last(target.gpu ? 1 : 0);
  std::ranges::reverse(blocks);
  for (const BlockRef& root : blocks) {
    if (planner.is_attached(root)) continue;
    for (const Rule rule : rules) {
      Planner attempt = planner;
      const Knobs before = knobs;
      try {
        if (!rule(attempt, root)) continue;
      } catch (const ScheduleError&) {
        if (knobs.turned() != before.turned()) throw;
        // A rule sees only the outline of a program. Where a primitive finds more, a plainer rule takes over.
        knobs = before;
        continue;
      }
      planner = std::move(attempt);
      break;
    }
  }
  return std::move(planner);
}

}  // namespace ingot::tir
