#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "tir/ir/stmt.h"

namespace ingot::codegen {

/// A part of a kernel that is one function of machine code. Its tasks are independent, and all of them end
/// before the next phase starts.
struct Phase {
  tir::Var task;
  tir::Expr tasks;
  tir::Stmt body;
  /// The kernel's sizes, then the counters of the loops around the phase.
  std::vector<tir::Var> scalars;
  /// Where in its thread's scratch memory each allocation lies that is not small enough for the stack.
  std::unordered_map<tir::Buffer, tir::Expr> scratch_offsets;
  tir::Expr scratch_bytes = 0;
  /// On a GPU a task is a block. These are the extents of the grid and of a block, along x, y and z.
  std::array<tir::Expr, 3> grid{1, 1, 1};
  std::array<int64_t, 3> threads{1, 1, 1};
};

/// Something that the VM does: with no counter it launches a phase, and with one it repeats other steps.
struct Step {
  size_t phase = 0;
  tir::Var counter;
  tir::Expr extent;
  std::vector<Step> body;
};

/// A lowered kernel, cut at its parallel loops. The runtime owns the threads, so what lies outside those
/// loops falls to the VM.
struct LaunchPlan {
  std::vector<tir::Var> sizes;
  std::vector<tir::Buffer> parameters;
  /// Buffers that outlive a phase.
  std::vector<tir::Buffer> workspace;
  std::vector<Phase> phases;
  std::vector<Step> steps;

  /// What every phase gets: the parameters, then the workspace.
  std::vector<tir::Buffer> buffers() const;
};

LaunchPlan plan_launches(const tir::Function& lowered);
/// For a program that was lowered for a GPU, in which each statement of the body is a phase.
LaunchPlan plan_gpu_launches(const tir::Function& lowered);

/// The size of a buffer, rounded up to whole cache lines.
tir::Expr padded_bytes(DType dtype, const tir::Shape& shape);

}  // namespace ingot::codegen
