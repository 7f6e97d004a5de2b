#pragma once

#include "graph/ir/instructions.h"
#include "plan/planner.h"

namespace ingot::plan {

/// What an algorithm or a rule did to a kernel.
struct Decision {
  /// Such as "gemm".
  std::string schedule;
  std::vector<std::string> blocks;
  /// If not empty, a primitive refused it for this reason, and the blocks went to a plainer rule.
  std::string refusal;
};

/// Such as "gemm: sum, matmul".
std::string to_string(const Decision& decision);

struct Scheduled {
  Schedule schedule;
  std::vector<Decision> decisions;
};

/// Schedules a kernel with no measuring: by its algorithms if it has any, and the rest by rules that go by
/// the structure of a block. Every kernel gets a schedule. Throws ScheduleError if a primitive refuses what a
/// turned knob asked for.
Scheduled schedule_kernel(const graph::CallKernel& call, const Target& target, Knobs& knobs);
/// The same for a program that comes with no algorithm.
Schedule schedule_by_rule(const Function& function, const Target& target);

}  // namespace ingot::plan
