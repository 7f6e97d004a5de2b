// How the outer loops of a kernel become tasks for the threads.

#include <algorithm>
#include <cmath>

#include "plan/cpu/cpu_rules.h"
#include "tir/arith/estimate.h"

namespace ingot::plan {
namespace {

/// In vector operations. A task should dwarf the divisions that find its place, and a kernel of less than
/// a few microseconds is over before another thread could join in.
constexpr double kTaskWork = 1024;
constexpr double kParallelWork = 8 * kTaskWork;

/// A factor near `wanted` that divides the extent, if there is one.
int64_t even_factor(const Expr& extent, int64_t wanted) {
  for (int64_t factor = wanted; extent.is_integer() && 2 * factor > wanted; --factor) {
    if (extent.integer() % factor == 0) return factor;
  }
  return wanted;
}

}  // namespace

void parallelize(Planner& planner, Loops loops, double work) {
  double total = work;
  bool is_static = true;
  for (const LoopRef& loop : loops) {
    total *= static_cast<double>(ample_estimate(planner.extent(loop)));
    is_static &= planner.extent(loop).is_integer();
  }
  if (loops.empty()) return;
  const bool is_worth_it = !is_static || total >= kParallelWork;
  const bool is_in_doubt = is_static && total >= kTaskWork && total < 8 * kParallelWork;
  if (!(is_in_doubt ? planner.knobs().toggle("tasks.parallel", is_worth_it) : is_worth_it)) return;
  std::vector<int64_t> grains{256, 4096, 16384, 65536};
  std::erase_if(grains, [&](double grain) { return grain <= work || 8 * grain > total; });
  const auto task_work = static_cast<double>(planner.knobs().choose("tasks.work", kTaskWork, grains));

  // Loops go into the task from the inside out, and the one that would make it too large is split.
  while (work < task_work) {
    const Expr length = planner.extent(loops.back());
    const double whole = work * static_cast<double>(ample_estimate(length));
    const bool is_outermost = std::all_of(loops.begin(), loops.end() - 1,
                                          [&](auto& loop) { return planner.extent(loop).is_integer(1); });
    if (is_outermost || whole > 4 * task_work) {
      const bool is_peeled = planner.get(loops.back()).annotations.contains(kPeelAnnotation);
      const auto [tasks, within] =
          planner.split(loops.back(), even_factor(length, std::lround(2 * task_work / work)));
      if (is_peeled) planner.annotate(within, kPeelAnnotation, "true");
      loops.back() = tasks;
      break;
    }
    work = whole;
    loops.pop_back();
  }
  planner.parallel(planner.join(loops));
}

}  // namespace ingot::plan
