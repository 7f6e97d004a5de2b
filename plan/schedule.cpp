#include "plan/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "plan/cpu/cpu_rules.h"
#include "plan/gpu/gpu_rules.h"
#include "plan/regions/kernel_builder.h"
#include "tir/schedule/error.h"

namespace ingot::plan {
namespace {

struct Rule {
  const char* name;
  bool (*apply)(Planner&, const BlockRef&);
};

/// The most specific first, and the one that takes anything last.
constexpr Rule kCpuRules[] = {
    {"window", window_rule}, {"row", row_rule}, {"map", map_rule}, {"loops", fallback_rule}};
constexpr Rule kGpuRules[] = {{"window", gpu::window_rule},
                              {"row", gpu::row_rule},
                              {"transpose", gpu::transpose_rule},
                              {"map", gpu::map_rule},
                              {"loops", gpu::fallback_rule}};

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

class KernelScheduler {
 public:
  KernelScheduler(const Function& function, const Target& target, Knobs& knobs)
      : planner_(function, target, knobs), blocks_(planner_.blocks()) {
    std::ranges::reverse(blocks_);
  }

  void apply_algorithms(const RegionCall& call) {
    if (call.shared_tiles) {
      const Algorithm& last = call.algorithms.back();
      const auto together = [&](Planner& planner) {
        Tiling tiling(planner, call.algorithms, *call.shared_tiles);
        last.schedule(planner, tiling);
        return true;
      };
      std::string names;
      for (const Algorithm& each : call.algorithms) names += (names.empty() ? "" : " in ") + each.name;
      if (attempt(names, planner_.block(last.result), together)) return;
    }
    for (auto algorithm = call.algorithms.rbegin(); algorithm != call.algorithms.rend(); ++algorithm) {
      if (!algorithm->schedule) continue;
      attempt(algorithm->name, planner_.block(algorithm->result), [&](Planner& planner) {
        Tiling tiling(planner, algorithm->result);
        algorithm->schedule(planner, tiling);
        return true;
      });
    }
  }

  void apply_rules() {
    const bool is_gpu = planner_.target().gpu.has_value();
    std::span<const Rule> rules = is_gpu ? std::span<const Rule>(kGpuRules) : kCpuRules;
    const auto has_no_points = [&](const BlockRef& block) {
      return !planner_.is_done(block) && is_empty(planner_.get(block));
    };
    // The primitives cannot work out what an empty block reads or writes, and its kernel has next to no work.
    if (std::ranges::any_of(blocks_, has_no_points)) rules = rules.last(is_gpu ? 1 : 0);
    for (const BlockRef& root : blocks_) {
      for (auto rule = rules.begin(); rule != rules.end() && !planner_.is_done(root); ++rule)
        attempt(rule->name, root, [&](Planner& planner) { return rule->apply(planner, root); });
    }
  }

  void bind_outer_loops() { gpu::bind_outer_loops(planner_); }
  Scheduled finish() && { return {std::move(planner_), std::move(decisions_)}; }

 private:
  /// Keeps the steps only if they all succeed. A rule sees only the outline of a program, and a primitive may
  /// find more.
  bool attempt(const std::string& name, const BlockRef& root, const std::function<bool(Planner&)>& steps) {
    Planner trial = planner_;
    const Knobs before = planner_.knobs();
    try {
      if (!steps(trial)) {
        planner_.knobs() = before;
        return false;
      }
    } catch (const ScheduleError& error) {
      if (planner_.knobs().turned() != before.turned()) throw;
      planner_.knobs() = before;
      const std::string_view message = error.what();
      decisions_.push_back({name, {root.name}, std::string(message.substr(0, message.find('\n')))});
      return false;
    }
    trial.mark_done(root);
    Decision& decision = decisions_.emplace_back(Decision{name});
    for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
      if (trial.is_done(*block) && !planner_.is_done(*block)) decision.blocks.push_back(block->name);
    }
    planner_ = std::move(trial);
    return true;
  }

  Planner planner_;
  /// Consumers before their producers.
  std::vector<BlockRef> blocks_;
  std::vector<Decision> decisions_;
};

}  // namespace

std::string to_string(const Decision& decision) {
  const std::string blocks = fmt::format("{}", fmt::join(decision.blocks, ", "));
  return decision.refusal.empty()
             ? fmt::format("{}: {}", decision.schedule, blocks)
             : fmt::format("refused: {} of {}: {}", decision.schedule, blocks, decision.refusal);
}

Scheduled schedule_kernel(const graph::CallKernel& call, const Target& target, Knobs& knobs) {
  KernelScheduler scheduler(call.kernel, target, knobs);
  if (std::ranges::all_of(statements_of(call.kernel.body), is_plain_nest)) {
    if (const auto* planned = dynamic_cast<const RegionCall*>(&call)) scheduler.apply_algorithms(*planned);
    scheduler.apply_rules();
  } else if (target.gpu) {
    scheduler.bind_outer_loops();
  }
  return std::move(scheduler).finish();
}

Schedule schedule_by_rule(const Function& function, const Target& target) {
  graph::CallKernel call;
  call.kernel = function;
  Knobs usual;
  return schedule_kernel(call, target, usual).schedule;
}

}  // namespace ingot::plan
