#pragma once

// The instructions behind TIR's dot products. Where a target has none, `expand` spells one out.

#include <llvm/IR/IRBuilder.h>

#include <optional>

#include "tir/target/instructions.h"

namespace ingot::codegen {

/// The instruction of a CPU that computes the whole of this expression.
std::optional<tir::MatrixInstruction> find_dot_instruction(const tir::Expr& expr, const tir::Target& target);

/// `addend + dot(left, right)`, on vectors of words. The addend may be null.
llvm::Value* emit_dot_instruction(llvm::IRBuilder<>& builder, const tir::MatrixInstruction& instruction,
                                  llvm::Value* addend, llvm::Value* left, llvm::Value* right);

}  // namespace ingot::codegen
