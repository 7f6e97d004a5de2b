#pragma once

#include <unordered_map>

#include "tir/ir/expr.h"
#include "vm/function_builder.h"

namespace ingot::codegen {

/// Writes the bytecode that computes expressions of sizes, each only once. A copy of it remembers what had
/// been computed at that point, which is what holds again after code that may not have run.
class SizeEmitter {
 public:
  explicit SizeEmitter(vm::FunctionBuilder& builder) : builder_(&builder) {}

  void bind(const tir::Expr& variable, vm::IntegerRegister value) { registers_[variable] = value; }
  /// Whether every variable in it is bound.
  bool can_emit(const tir::Expr& expr) const;
  /// Takes integers and bools, and gives a bool as 0 or 1.
  vm::IntegerRegister emit(const tir::Expr& expr);
  std::vector<vm::IntegerRegister> emit(const std::vector<tir::Expr>& exprs);

 private:
  vm::IntegerRegister emit_new(const tir::Expr& expr);

  vm::FunctionBuilder* builder_;
  std::unordered_map<tir::Expr, vm::IntegerRegister> registers_;
};

}  // namespace ingot::codegen
