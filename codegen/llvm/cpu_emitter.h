#pragma once

#include "codegen/llvm/dot_grid.h"
#include "codegen/llvm/emitter.h"

namespace ingot::codegen {

/// Writes each phase as a function with the signature of `runtime::KernelFunction`.
class CpuEmitter final : public Emitter {
 public:
  using Emitter::Emitter;

  void emit_phase(const std::string& symbol, const LaunchPlan& plan, const Phase& phase) override;

 private:
  llvm::Function* declare(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters);
  void emit_entry(const std::string& symbol, llvm::Function* body, size_t buffers, size_t scalars);
  bool emit_specially(const tir::Stmt& statement) override;
  llvm::Value* emit_specially(const tir::Expr& expr) override;
  llvm::Value* emit_narrowing(const tir::Expr& cast);
  llvm::Value* call_math_function(const tir::Expr& expr, const Values& operands) override;

  // dot_grid.cpp
  void emit_dot_grid(const DotGrid& grid);
  void store_to(const tir::Expr& load, llvm::Value* value);
};

}  // namespace ingot::codegen
