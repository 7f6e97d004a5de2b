#include "codegen/launch_plan.h"

#include <algorithm>
#include <unordered_set>

#include "runtime/core/kernel.h"
#include "tir/arith/analyzer.h"
#include "tir/ir/gpu_axis.h"
#include "tir/ir/traverse.h"
#include "tir/text/printer.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Stmt;

bool has_parallel_loop(const Stmt& statement) {
  return tir::contains<tir::For>(statement,
                                 [](const tir::For& loop) { return loop.kind == tir::LoopKind::Parallel; });
}

/// The VM has 64-bit integers and conditions, and no shifts.
bool suits_vm(const Expr& expr) {
  const bool shifts = expr.is(tir::Op::ShiftLeft) || expr.is(tir::Op::ShiftRight);
  return (expr.type() == DType::I64 || expr.type() == DType::Bool) && !shifts && !expr->touches_data &&
         std::ranges::all_of(expr.operands(), suits_vm);
}

void require_suits_vm(const Expr& extent, const std::string& owner) {
  if (suits_vm(extent)) return;
  throw Error("the size of \"{}\" must be plain arithmetic on i64, with no shifts, but it uses {}", owner,
              tir::to_string(extent));
}

LaunchPlan with_sizes_checked(LaunchPlan plan) {
  for (const tir::Buffer& buffer : plan.buffers()) {
    for (const Expr& extent : buffer->shape) require_suits_vm(extent, buffer->name);
  }
  return plan;
}

class Planner {
 public:
  explicit Planner(const tir::Function& function)
      : plan_{function.sizes, function.parameters, function.temporaries}, scalars_(function.sizes) {}

  LaunchPlan run(const Stmt& body) && {
    plan_.steps = steps_of(body);
    return std::move(plan_);
  }

 private:
  /// Whether the VM can work it out.
  bool is_known(const Expr& expr) const {
    const auto is_scalar = [&](const tir::Var& variable) {
      return std::ranges::count(scalars_, variable) != 0;
    };
    return suits_vm(expr) && std::ranges::all_of(tir::variables_of(expr), is_scalar);
  }

  std::vector<Step> steps_of(const Stmt& statement) {
    if (!statement) return {};
    if (!has_parallel_loop(statement)) return {launch(tir::Var("task"), 1, statement)};
    if (const auto* allocate = statement.as<tir::Allocate>()) {
      if (std::ranges::count(plan_.workspace, allocate->buffer) == 0)
        plan_.workspace.push_back(allocate->buffer);
      return steps_of(allocate->body);
    }
    if (const auto* sequence = statement.as<tir::Sequence>()) {
      std::vector<Step> steps;
      for (const Stmt& part : sequence->statements)
        std::ranges::move(steps_of(part), std::back_inserter(steps));
      return steps;
    }
    if (const auto* branch = statement.as<tir::If>();
        branch && !branch->otherwise && is_known(branch->condition)) {
      return steps_of(tir::For{tir::Var("taken"), tir::cast(DType::I64, branch->condition), branch->then});
    }
    const auto* loop = statement.as<tir::For>();
    if (loop == nullptr || !is_known(loop->extent)) return {launch(tir::Var("task"), 1, statement)};
    if (loop->kind == tir::LoopKind::Parallel) return {launch_parallel(*loop)};
    scalars_.push_back(loop->var);
    Step repeat{.counter = loop->var, .extent = loop->extent, .body = steps_of(loop->body)};
    scalars_.pop_back();
    return {std::move(repeat)};
  }

  /// Directly nested parallel loops make one range of tasks.
  Step launch_parallel(const tir::For& outer) {
    const auto* inner = outer.body.as<tir::For>();
    if (inner == nullptr || inner->kind != tir::LoopKind::Parallel || !is_known(inner->extent)) {
      return launch(outer.var, outer.extent, outer.body);
    }
    const tir::Var task("task");
    const Stmt body = tir::substitute(inner->body, {{outer.var, tir::floor_div(task, inner->extent)},
                                                    {inner->var, tir::floor_mod(task, inner->extent)}});
    return launch_parallel({task, outer.extent * tir::maximum(inner->extent, 0), body});
  }

  Step launch(const tir::Var& task, const Expr& tasks, const Stmt& body) {
    Phase phase{task, tir::simplify(tir::maximum(tasks, 0)), body, scalars_};
    // Half of the stack is left for spills and for the functions that the kernel calls.
    int64_t stack_left = runtime::kKernelStackBytes / 2;
    std::unordered_set<tir::Buffer> seen;
    tir::visit(body, [&](const Stmt& part) {
      const auto* allocate = part.as<tir::Allocate>();
      if (allocate == nullptr || !seen.insert(allocate->buffer).second) return;
      const Expr bytes = padded_bytes(allocate->buffer->dtype, allocate->buffer->shape);
      require_suits_vm(bytes, allocate->buffer->name);
      if (bytes.is_integer() && bytes.integer() <= stack_left / 4) {
        stack_left -= bytes.integer();
        return;
      }
      phase.scratch_offsets[allocate->buffer] = phase.scratch_bytes;
      phase.scratch_bytes = tir::simplify(phase.scratch_bytes + bytes);
    });
    plan_.phases.push_back(std::move(phase));
    return {.phase = plan_.phases.size() - 1};
  }

  LaunchPlan plan_;
  std::vector<tir::Var> scalars_;
};

Phase gpu_phase(const Stmt& kernel, const std::vector<tir::Var>& sizes) {
  Phase phase{.body = kernel, .scalars = sizes};
  tir::visit(kernel, [&](const Stmt& part) {
    const auto* loop = part.as<tir::For>();
    if (loop == nullptr) return;
    if (tir::is_bound_to(*loop, tir::GpuAxis::Level::Block)) {
      require_suits_vm(loop->extent, loop->var.name());
      phase.grid[tir::dimension_of(*loop)] = tir::simplify(tir::maximum(loop->extent, 0));
    }
    if (tir::is_bound_to(*loop, tir::GpuAxis::Level::Thread))
      phase.threads[tir::dimension_of(*loop)] = loop->extent.integer();
  });
  phase.tasks = tir::simplify(tir::product(phase.grid));
  return phase;
}

}  // namespace

std::vector<tir::Buffer> LaunchPlan::buffers() const {
  std::vector<tir::Buffer> all = parameters;
  all.insert(all.end(), workspace.begin(), workspace.end());
  return all;
}

LaunchPlan plan_launches(const tir::Function& lowered) {
  return with_sizes_checked(Planner(lowered).run(lowered.body));
}

LaunchPlan plan_gpu_launches(const tir::Function& lowered) {
  LaunchPlan plan{lowered.sizes, lowered.parameters, lowered.temporaries};
  for (const Stmt& kernel : tir::statements_of(lowered.body)) {
    plan.steps.push_back({.phase = plan.phases.size()});
    plan.phases.push_back(gpu_phase(kernel, lowered.sizes));
  }
  return with_sizes_checked(std::move(plan));
}

Expr padded_bytes(DType dtype, const tir::Shape& shape) {
  constexpr int64_t kLine = 64;
  return tir::simplify(
      tir::ceil_div(tir::product(shape) * static_cast<int64_t>(runtime::size_of(dtype)), kLine) * kLine);
}

}  // namespace ingot::codegen
