#pragma once

// The instructions behind TIR's dot products. Where a target has none, `expand` spells one out.

#include <llvm/IR/IRBuilder.h>

#include "tir/ir/expr.h"
#include "tir/target.h"

namespace ingot::codegen {

struct DotInstruction {
  tir::Op op;
  const char* feature;
  int lanes;
  llvm::Intrinsic::ID intrinsic;
  /// Whether it also adds its result to a first operand.
  bool accumulates;
};

/// The instruction that computes the whole of this expression, or null.
const DotInstruction* find_dot_instruction(const tir::Expr& expr, const tir::Target& target);

/// `addend + dot(left, right)`, on vectors of i32. The addend may be null.
llvm::Value* emit_dot_instruction(llvm::IRBuilder<>& builder, const DotInstruction& instruction,
                                  llvm::Value* addend, llvm::Value* left, llvm::Value* right);

}  // namespace ingot::codegen
