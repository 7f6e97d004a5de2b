// The operations for which a GPU has instructions of its own, or lacks a library.

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "codegen/llvm/gpu_emitter.h"
#include "codegen/narrow_indices.h"
#include "tir/target/instructions.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;
namespace Intrinsic = llvm::Intrinsic;

/// Whether it is four bytes, widened.
bool is_widened_bytes(const Expr& expr) {
  return expr.is(Op::Cast) && expr.type() == tir::Type(DType::I32, 4) &&
         (expr.operand(0).dtype() == DType::I8 || expr.operand(0).dtype() == DType::U8);
}

bool is_dot_of_bytes(const Expr& expr) {
  return expr.is(Op::ReduceAdd) && expr.operand(0).is(Op::Mul) &&
         std::ranges::all_of(expr.operand(0).operands(), is_widened_bytes);
}

tir::MatrixInstruction find_instruction(const tir::Target& target, Op op, DType left, DType right,
                                        int64_t depth) {
  for (const tir::MatrixInstruction& row : tir::instructions_of(target)) {
    if (row.op == op && row.left == left && row.right == right && row.depth == depth) return row;
  }
  throw Error("{} has no {} of {} with a depth of {}", target.cpu, name_of(op), name_of(left), depth);
}

}  // namespace

llvm::Value* GpuEmitter::emit_specially(const Expr& expr) {
  if (const Expr narrow = narrow_index(expr, analyzer_)) return emit(narrow);
  if (expr.is(Op::ShuffleXor)) return emit_shuffle(expr);
  if (expr.is(Op::LoadMatrices)) return emit_load_matrices(expr.operand(0));
  if (expr.is(Op::Mma)) return emit_mma(expr);
  if (is_dot_of_bytes(expr)) return emit_dot_product(expr, tir::like(expr, 0));
  for (size_t i = 0; expr.is(Op::Add) && i < 2; ++i) {
    if (is_dot_of_bytes(expr.operand(i))) return emit_dot_product(expr.operand(i), expr.operand(1 - i));
  }
  if (expr.is(Op::MaskedLoad) && expr.operand(1).lanes() == 1) {
    return emit(tir::if_else(expr.operand(1), expr.buffer()({expr.operand(0)}),
                             tir::broadcast(tir::like(expr, 0), expr.lanes())));
  }
  return emit_float_instruction(expr);
}

llvm::Value* GpuEmitter::emit_float_instruction(const Expr& expr) {
  // LLVM's own remainder for NVPTX goes through a rounded quotient, and so is not exact.
  if (expr.is(Op::Rem) && (expr.dtype() == DType::F32 || expr.dtype() == DType::F64))
    return call_math_library(expr, {emit(expr.operand(0)), emit(expr.operand(1))});
  if (target_.gpu->capability < 80 || expr.operands().empty() || expr.operand(0).dtype() != DType::F32)
    return nullptr;
  if (expr.is(Op::Min) || expr.is(Op::Max)) {
    llvm::Value* left = emit(expr.operand(0));
    return builder_.CreateBinaryIntrinsic(expr.is(Op::Min) ? Intrinsic::minimum : Intrinsic::maximum, left,
                                          emit(expr.operand(1)));
  }
  if (!expr.is(Op::Cast) || expr.dtype() != DType::BF16) return nullptr;
  llvm::Type* bits = type_of(expr.type());
  return builder_.CreateBitCast(
      builder_.CreateFPTrunc(emit(expr.operand(0)), bits->getWithNewType(builder_.getBFloatTy())), bits);
}

/// The instruction moves 32 bits.
llvm::Value* GpuEmitter::emit_shuffle(const Expr& expr) {
  llvm::Value* value = emit(expr.operand(0));
  llvm::Value* mask = emit(tir::cast(DType::I32, expr.operand(1)));
  const unsigned width = value->getType()->getScalarSizeInBits();
  llvm::Value* bits = builder_.CreateBitCast(value, builder_.getIntNTy(width));
  llvm::Value* result = llvm::Constant::getNullValue(bits->getType());
  for (unsigned shift = 0; shift < width; shift += 32) {
    llvm::Value* word = builder_.CreateZExtOrTrunc(builder_.CreateLShr(bits, shift), builder_.getInt32Ty());
    // All lanes take part, and they are one group that ends at the last lane.
    word =
        builder_.CreateIntrinsic(Intrinsic::nvvm_shfl_sync_bfly_i32, {},
                                 {builder_.getInt32(~0U), word, mask, builder_.getInt32(tir::kWarpSize - 1)});
    result = builder_.CreateOr(builder_.CreateShl(builder_.CreateZExtOrTrunc(word, bits->getType()), shift),
                               result);
  }
  return builder_.CreateBitCast(result, value->getType());
}

/// The instruction takes its fragments as so many 32-bit registers.
llvm::Value* GpuEmitter::emit_mma(const Expr& expr) {
  const tir::Type left = expr.operand(0).type();
  const tir::MatrixInstruction instruction =
      find_instruction(target_, Op::Mma, left.dtype, expr.operand(1).dtype(), int64_t{2} * left.lanes);
  llvm::Function* mma =
      Intrinsic::getDeclaration(&module_, llvm::Function::lookupIntrinsicID(instruction.intrinsic));
  Values registers;
  for (size_t position = 0; position < expr.operands().size(); ++position) {
    const Expr& fragment = expr.operand(position);
    const int count = fragment.lanes() * static_cast<int>(runtime::size_of(fragment.dtype())) / 4;
    llvm::Value* words = builder_.CreateBitCast(emit(fragment), type_of({DType::U32, count}));
    for (int i = 0; i < count; ++i) {
      llvm::Value* word = count == 1 ? words : builder_.CreateExtractElement(words, i);
      if (left.dtype == DType::F32 && position < 2) {
        word = builder_.CreateIntrinsic(Intrinsic::nvvm_f2tf32_rna, {},
                                        {builder_.CreateBitCast(word, builder_.getFloatTy())});
      }
      registers.push_back(builder_.CreateBitCast(word, mma->getArg(registers.size())->getType()));
    }
  }
  llvm::CallInst* sums = builder_.CreateCall(mma, registers);
  // LLVM 19 takes it for plain arithmetic, which it might move to where only part of the warp goes.
  sums->setConvergent();
  llvm::Value* result = llvm::PoisonValue::get(type_of(expr.type()));
  for (int lane = 0; lane < expr.lanes(); ++lane)
    result = builder_.CreateInsertElement(result, builder_.CreateExtractValue(sums, lane), lane);
  return result;
}

llvm::Value* GpuEmitter::emit_dot_product(const Expr& sum, const Expr& addend) {
  llvm::Type* word = builder_.getInt32Ty();
  const Expr& products = sum.operand(0);
  const std::string instruction(find_instruction(target_, Op::ReduceAdd,
                                                 products.operand(0).operand(0).dtype(),
                                                 products.operand(1).operand(0).dtype(), products.lanes())
                                    .intrinsic);
  Values operands;
  for (const Expr& factor : products.operands()) {
    operands.push_back(builder_.CreateBitCast(emit(factor.operand(0)), word));
  }
  operands.push_back(emit(addend));
  auto* assembly = llvm::InlineAsm::get(llvm::FunctionType::get(word, {word, word, word}, false),
                                        instruction + " $0, $1, $2, $3;", "=r,r,r,r", false);
  llvm::CallInst* result = builder_.CreateCall(assembly, operands);
  result->setDoesNotAccessMemory();
  return result;
}

llvm::Value* GpuEmitter::call_math_function(const Expr& expr, const Values& operands) {
  return emit_math_in_line(expr, operands);
}

}  // namespace ingot::codegen
