#include "codegen/llvm/dot_products.h"

#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>

namespace ingot::codegen {

namespace Intrinsic = llvm::Intrinsic;

std::optional<tir::MatrixInstruction> find_dot_instruction(const tir::Expr& expr, const tir::Target& target) {
  if (!tir::is_dot_product(expr.op())) return std::nullopt;
  for (const tir::MatrixInstruction& instruction : tir::instructions_of(target)) {
    if (instruction.is_lanewise() && expr.is(instruction.op) && expr.lanes() == instruction.columns)
      return instruction;
  }
  return std::nullopt;
}

llvm::Value* emit_dot_instruction(llvm::IRBuilder<>& builder, const tir::MatrixInstruction& instruction,
                                  llvm::Value* addend, llvm::Value* left, llvm::Value* right) {
  const Intrinsic::ID intrinsic = llvm::Function::lookupIntrinsicID(instruction.intrinsic);
  const bool is_float = instruction.left == DType::BF16;
  llvm::Type* sums = left->getType()->getWithNewType(is_float ? builder.getFloatTy() : builder.getInt32Ty());
  llvm::SmallVector<llvm::Type*, 2> overloads;
  if (Intrinsic::isOverloaded(intrinsic)) {
    overloads = {sums, llvm::FixedVectorType::get(is_float ? builder.getBFloatTy() : builder.getInt8Ty(),
                                                  instruction.depth * instruction.columns)};
  }
  llvm::Function* function =
      Intrinsic::getDeclaration(builder.GetInsertBlock()->getModule(), intrinsic, overloads);

  llvm::SmallVector<llvm::Value*, 3> arguments;
  if (instruction.accumulates)
    arguments.push_back(addend != nullptr ? addend : llvm::Constant::getNullValue(sums));
  for (llvm::Value* operand : {left, right})
    arguments.push_back(builder.CreateBitCast(operand, function->getArg(arguments.size())->getType()));
  llvm::Value* result = builder.CreateBitCast(builder.CreateCall(function, arguments), sums);
  return addend == nullptr || instruction.accumulates ? result : builder.CreateAdd(addend, result);
}

}  // namespace ingot::codegen
