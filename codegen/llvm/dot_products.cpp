#include "codegen/llvm/dot_products.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;
namespace Intrinsic = llvm::Intrinsic;

constexpr DotInstruction kInstructions[] = {
    {Op::DotShorts, "sse2", 4, Intrinsic::x86_sse2_pmadd_wd, false},
    {Op::DotShorts, "avx2", 8, Intrinsic::x86_avx2_pmadd_wd, false},
    {Op::DotShorts, "avx512bw", 16, Intrinsic::x86_avx512_pmaddw_d_512, false},
    {Op::DotBytePairs, "ssse3", 4, Intrinsic::x86_ssse3_pmadd_ub_sw_128, false},
    {Op::DotBytePairs, "avx2", 8, Intrinsic::x86_avx2_pmadd_ub_sw, false},
    {Op::DotBytePairs, "avx512bw", 16, Intrinsic::x86_avx512_pmaddubs_w_512, false},
    {Op::DotMixedBytes, "avxvnni", 4, Intrinsic::x86_avx512_vpdpbusd_128, true},
    {Op::DotMixedBytes, "avxvnni", 8, Intrinsic::x86_avx512_vpdpbusd_256, true},
    {Op::DotMixedBytes, "avx512vnni", 4, Intrinsic::x86_avx512_vpdpbusd_128, true},
    {Op::DotMixedBytes, "avx512vnni", 8, Intrinsic::x86_avx512_vpdpbusd_256, true},
    {Op::DotMixedBytes, "avx512vnni", 16, Intrinsic::x86_avx512_vpdpbusd_512, true},
    {Op::DotBytes, "dotprod", 4, Intrinsic::aarch64_neon_sdot, true},
};

}  // namespace

const DotInstruction* find_dot_instruction(const Expr& expr, const tir::Target& target) {
  for (const DotInstruction& instruction : kInstructions) {
    if (expr.is(instruction.op) && expr.lanes() == instruction.lanes && target.has(instruction.feature)) {
      return &instruction;
    }
  }
  return nullptr;
}

llvm::Value* emit_dot_instruction(llvm::IRBuilder<>& builder, const DotInstruction& instruction,
                                  llvm::Value* addend, llvm::Value* left, llvm::Value* right) {
  llvm::Type* words = left->getType();
  llvm::SmallVector<llvm::Type*, 2> overloads;
  if (Intrinsic::isOverloaded(instruction.intrinsic))
    overloads = {words, llvm::FixedVectorType::get(builder.getInt8Ty(), 4 * instruction.lanes)};
  llvm::Function* function =
      Intrinsic::getDeclaration(builder.GetInsertBlock()->getModule(), instruction.intrinsic, overloads);

  llvm::SmallVector<llvm::Value*, 3> arguments;
  if (instruction.accumulates)
    arguments.push_back(addend != nullptr ? addend : llvm::Constant::getNullValue(words));
  for (llvm::Value* operand : {left, right})
    arguments.push_back(builder.CreateBitCast(operand, function->getArg(arguments.size())->getType()));
  llvm::Value* result = builder.CreateBitCast(builder.CreateCall(function, arguments), words);
  return addend == nullptr || instruction.accumulates ? result : builder.CreateAdd(addend, result);
}

}  // namespace ingot::codegen
