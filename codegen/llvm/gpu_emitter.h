#pragma once

#include "codegen/llvm/emitter.h"
#include "tir/ir/gpu_axis.h"

namespace ingot::codegen {

/// Writes each phase as a kernel for NVPTX, with the parameters of `runtime::cuda::KernelCode`. The function
/// is what one thread runs, so a bound loop only reads the thread's place.
class GpuEmitter final : public Emitter {
 public:
  using Emitter::Emitter;

  void emit_phase(const std::string& symbol, const LaunchPlan& plan, const Phase& phase) override;

  /// What each launch must ask for: all the phase's shared memory if that is too much to declare, or else 0.
  static int64_t dynamic_shared_bytes(const Phase& phase);

 private:
  // gpu_statements.cpp
  llvm::Function* declare(const std::string& symbol, const std::vector<tir::Buffer>& buffers);
  void find_place();
  void report_failure(llvm::Value* word, llvm::Value* tag);
  bool emit_specially(const tir::Stmt& statement) override;
  void emit_bound_loop(const tir::For& loop);

  // gpu_memory.cpp
  void declare_shared(const tir::Buffer& buffer);
  bool emit_async_copy(const tir::Store& store);
  void emit_wait(const tir::Wait& wait);
  llvm::Value* emit_load_matrices(const tir::Expr& rows);
  llvm::Align alignment_of(const tir::Buffer& buffer, const tir::Expr& index) const override;
  llvm::Value* emit_address(const tir::Buffer& buffer, const tir::Expr& index) override;

  // gpu_expressions.cpp
  llvm::Value* emit_specially(const tir::Expr& expr) override;
  llvm::Value* emit_float_instruction(const tir::Expr& expr);
  llvm::Value* emit_shuffle(const tir::Expr& expr);
  llvm::Value* emit_mma(const tir::Expr& expr);
  llvm::Value* emit_dot_product(const tir::Expr& sum, const tir::Expr& addend);
  llvm::Value* call_math_function(const tir::Expr& expr, const Values& operands) override;

  /// For x, y and z, as i64.
  std::array<llvm::Value*, tir::GpuAxis::kDimensions> block_place_{};
  std::array<llvm::Value*, tir::GpuAxis::kDimensions> thread_place_{};
  /// How much of the dynamic shared memory has been given out.
  int64_t dynamic_end_ = 0;
};

}  // namespace ingot::codegen
