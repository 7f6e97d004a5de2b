#pragma once

#include <unordered_map>

#include "tir/ir/expr.h"
#include "vm/bytecode/function_builder.h"

namespace ingot::codegen {

/// Writes the bytecode that computes expressions of sizes, each only once.
class SizeEmitter {
 public:
  explicit SizeEmitter(vm::FunctionBuilder& builder) : builder_(builder) {}

  /// Says where the value of a variable lies, which must not be bound yet.
  void bind(const tir::Expr& variable, vm::IntegerRegister value);
  /// Whether every variable in it is bound.
  bool can_emit(const tir::Expr& expr) const;
  /// Takes integers and bools, and gives a bool as 0 or 1.
  vm::IntegerRegister emit(const tir::Expr& expr);
  std::vector<vm::IntegerRegister> emit(const std::vector<tir::Expr>& exprs);

  /// What has been bound or computed since a mark is not known after code that may not have run.
  size_t mark() const { return history_.size(); }
  void forget_since(size_t mark);

 private:
  vm::IntegerRegister emit_new(const tir::Expr& expr);

  vm::FunctionBuilder& builder_;
  std::unordered_map<tir::Expr, vm::IntegerRegister> registers_;
  /// Its keys, the latest last.
  std::vector<tir::Expr> history_;
};

}  // namespace ingot::codegen
