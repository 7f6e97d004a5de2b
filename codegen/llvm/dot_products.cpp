#include "codegen/llvm/dot_products.h"

#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>

namespace ingot::codegen {

namespace Intrinsic = llvm::Intrinsic;

std::optional<tir::MatrixInstruction> find_dot_instruction(const tir::Expr& expr, const tir::Target& target) {
  if (!tir::is_dot_product(expr.op())) return std::nullopt;
  for (const tir::MatrixInstruction& instruction : tir::instructions_of(target)) {
    if (expr.is(instruction.op) && expr.lanes() == instruction.columns) return instruction;
  }
  return std::nullopt;
}

llvm::Value* emit_dot_instruction(llvm::IRBuilder<>& builder, const tir::MatrixInstruction& instruction,
                                  llvm::Value* addend, llvm::Value* left, llvm::Value* right) {
  const Intrinsic::ID intrinsic = llvm::Function::lookupIntrinsicID(instruction.intrinsic);
  llvm::Type* words = left->getType();
  llvm::SmallVector<llvm::Type*, 2> overloads;
  if (Intrinsic::isOverloaded(intrinsic))
    overloads = {words,
                 llvm::FixedVectorType::get(builder.getInt8Ty(), instruction.depth * instruction.columns)};
  llvm::Function* function =
      Intrinsic::getDeclaration(builder.GetInsertBlock()->getModule(), intrinsic, overloads);

  llvm::SmallVector<llvm::Value*, 3> arguments;
  if (instruction.accumulates)
    arguments.push_back(addend != nullptr ? addend : llvm::Constant::getNullValue(words));
  for (llvm::Value* operand : {left, right})
    arguments.push_back(builder.CreateBitCast(operand, function->getArg(arguments.size())->getType()));
  llvm::Value* result = builder.CreateBitCast(builder.CreateCall(function, arguments), words);
  return addend == nullptr || instruction.accumulates ? result : builder.CreateAdd(addend, result);
}

}  // namespace ingot::codegen
