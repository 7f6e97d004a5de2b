#include <algorithm>

#include "plan/gpu/gpu_rules.h"
#include "tir/arith/analyzer.h"
#include "tir/arith/estimate.h"

namespace ingot::plan::gpu {
namespace {

constexpr double kLongLoop = 4096;
constexpr double kManySteps = 1 << 20;

/// The most iterations of any nest of loops. One long loop counts as many.
double steps_of(const Stmt& statement, Analyzer& analyzer) {
  const Analyzer::Scope scope(analyzer);
  double repeats = 1;
  if (const auto* loop = statement.as<For>()) {
    repeats = static_cast<double>(analyzer.bounds(loop->extent).max);
    if (repeats > kLongLoop) repeats = kManySteps;
    analyzer.bind(loop->var, loop->extent);
  }
  double inner = 1;
  for_each_child(statement, [&](const Stmt& child) { inner = std::max(inner, steps_of(child, analyzer)); });
  return repeats * inner;
}

bool is_shared_out(const For& loop) {
  return loop.kind == LoopKind::Bound || loop.kind == LoopKind::Parallel;
}

}  // namespace

std::vector<std::string> find_serial_work(const Function& scheduled) {
  std::vector<std::string> names;
  for (const Stmt& kernel : statements_of(scheduled.body)) {
    Stmt inner = kernel;
    while (inner.as<For>() != nullptr) inner = inner.as<For>()->body;
    // The rules that attach one block to another give all of them threads.
    const auto* block = inner.as<Block>();
    if (block == nullptr || contains<For>(block->body, is_shared_out)) continue;
    const bool is_bound = contains<For>(kernel, is_shared_out);
    Analyzer analyzer;
    if ((!is_bound || points_of(*block, 0, spatial_rank(*block)) < kWarpSize) &&
        steps_of(is_bound ? block->body : kernel, analyzer) >= kManySteps) {
      names.push_back(block->name);
    }
  }
  return names;
}

}  // namespace ingot::plan::gpu
