// Arithmetic, conversions and choices.

#include <llvm/IR/Module.h>

#include <cmath>
#include <utility>

#include "codegen/expansions.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/math_functions.h"
#include "tir/ir/traverse.h"

namespace ingot::codegen {
namespace {

using tir::Expr;
using tir::Op;
namespace Intrinsic = llvm::Intrinsic;

/// The 16-bit floats are held as their bits, and `expand` does their arithmetic.
bool is_native_float(DType dtype) { return dtype == DType::F32 || dtype == DType::F64; }

const Expr& scalar_part(const Expr& expr) { return expr.is(Op::Broadcast) ? expr.operand(0) : expr; }

bool is_number(const Expr& expr) {
  return scalar_part(expr).is(Op::Float) && !std::isnan(scalar_part(expr)->number);
}

/// Whether `emit_math_function` takes vectors for it, and is as precise as the library. A power of f64 must
/// be exact where it can be, since integers take that way.
bool suits_vectors(const Expr& call) {
  if (call.dtype() == DType::F64) return call.is(Op::Exp) || call.is(Op::Log) || call.is(Op::Tanh);
  return !call.is(Op::Rem) && !call.is(Op::Tan);
}

bool is_small_power_of_two(const Expr& expr) {
  int exponent = 0;
  return is_number(expr) && std::frexp(std::abs(scalar_part(expr)->number), &exponent) == 0.5 &&
         exponent > 0 && exponent <= 4;
}

}  // namespace

llvm::Type* Emitter::type_of(tir::Type type) {
  llvm::Type* element = builder_.getIntNTy(type.dtype == DType::Bool ? 1 : runtime::size_of(type.dtype) * 8);
  if (is_native_float(type.dtype))
    element = type.dtype == DType::F32 ? builder_.getFloatTy() : builder_.getDoubleTy();
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

llvm::Value* Emitter::value_of(const Expr& expr) {
  emitted_.clear();
  return emit(expr);
}

llvm::Value* Emitter::emit(const Expr& expr) {
  if (const auto found = emitted_.find(expr.get()); found != emitted_.end()) return found->second.second;
  if (!expr->touches_data && at_hand_.contains(expr)) return at_hand_.at(expr);
  llvm::Value* value = emit_specially(expr);
  if (value == nullptr) {
    if (const Expr approximation = approximate(expr)) {
      value = emit_contracted(approximation, expr.operands());
    } else if (const Expr product = fusable_product(expr)) {
      value = emit_contracted(
          expr, {product.operand(0), product.operand(1), expr.operand(expr.operand(0) == product ? 1 : 0)});
    } else {
      const Expr expansion = expand(expr, converts_half_);
      value = expansion ? emit(expansion) : emit_node(expr);
    }
  }
  emitted_[expr.get()] = {expr, value};
  return value;
}

/// A fused multiply-add skips the rounding of its product, which makes `a * a - b * b` other than zero where
/// a equals b. So it is kept for the terms of a sum, and for products that need no rounding.
Expr Emitter::fusable_product(const Expr& expr) const {
  const bool is_sum = (expr.is(Op::Add) || expr.is(Op::Sub)) && is_native_float(expr.dtype());
  if (!is_sum || builder_.getFastMathFlags().allowContract()) return {};
  for (const size_t side : {1, 0}) {
    const Expr& product = expr.operand(side);
    const Expr& rest = expr.operand(1 - side);
    if (!product.is(Op::Mul)) continue;
    const bool is_term = (rest.is(Op::Load) || rest.is(Op::MaskedLoad)) && rest.buffer() == stored_;
    if (is_term || std::ranges::any_of(product.operands(), is_small_power_of_two)) return product;
  }
  return {};
}

llvm::Value* Emitter::emit_contracted(const Expr& expr, const std::vector<Expr>& operands) {
  // LLVM fuses only a product and a sum that both allow it, and those of the operands do not.
  for (const Expr& operand : operands) emit(operand);
  const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(builder_);
  llvm::FastMathFlags flags;
  flags.setAllowContract();
  builder_.setFastMathFlags(flags);
  return emit(expr);
}

llvm::Value* Emitter::emit_node(const Expr& expr) {
  switch (expr.op()) {
    case Op::Integer:
    case Op::Float: return emit_constant(expr);
    case Op::Variable: return variables_.at(expr);
    case Op::Load: return emit_load(expr, {});
    case Op::MaskedLoad: return emit_load(expr, expr.operand(1));
    case Op::IfElse: return emit_if_else(expr);
    default: break;
  }
  if (llvm::Value* mask = emit_lane_mask(expr)) return mask;
  Values operands;
  for (const Expr& operand : expr.operands()) operands.push_back(emit(operand));
  const auto splat = [&](llvm::Value* value) { return builder_.CreateVectorSplat(expr.lanes(), value); };
  switch (expr.op()) {
    case Op::Address: return address_of(expr.buffer(), operands[0]);
    case Op::Cast: return emit_cast(expr, operands[0]);
    case Op::Reinterpret: return builder_.CreateBitCast(operands[0], type_of(expr.type()));
    case Op::Select: return builder_.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::CheckedIndex: return emit_check(expr, operands[0], operands[1]);
    case Op::Broadcast: return splat(operands[0]);
    case Op::Ramp:
      return builder_.CreateAdd(
          splat(operands[0]),
          builder_.CreateMul(builder_.CreateStepVector(type_of(expr.type())), splat(operands[1])));
    default:
      return is_native_float(expr.operand(0).dtype()) ? emit_float(expr, operands)
                                                      : emit_integer(expr, operands);
  }
}

llvm::Value* Emitter::emit_constant(const Expr& expr) {
  if (is_native_float(expr.dtype())) return llvm::ConstantFP::get(type_of(expr.type()), expr->number);
  int64_t bits = expr.integer();
  if (expr.is(Op::Float)) runtime::store_number(expr.dtype(), &bits, expr->number);
  return llvm::ConstantInt::get(type_of(expr.type()), bits, bits < 0);
}

llvm::Value* Emitter::emit_cast(const Expr& expr, llvm::Value* value) {
  const DType from = expr.operand(0).dtype();
  const DType to = expr.dtype();
  llvm::Type* type = type_of(expr.type());
  llvm::Type* half = type->getWithNewType(builder_.getHalfTy());
  if (from == DType::F16) {
    // LLVM would compare the halves themselves, which a CPU does one at a time.
    llvm::Value* widened = builder_.CreateFPExt(builder_.CreateBitCast(value, half), type);
    return target_.gpu ? widened : builder_.CreateArithmeticFence(widened, type);
  }
  if (to == DType::F16) return builder_.CreateBitCast(builder_.CreateFPTrunc(value, half), type);
  const bool is_signed = runtime::is_signed_integer(from);
  if (!is_native_float(from)) {
    if (to == DType::Bool) return builder_.CreateIsNotNull(value);
    if (!is_native_float(to)) return builder_.CreateIntCast(value, type, is_signed);
    return is_signed ? builder_.CreateSIToFP(value, type) : builder_.CreateUIToFP(value, type);
  }
  if (to == DType::Bool) return builder_.CreateFCmpUNE(value, llvm::Constant::getNullValue(value->getType()));
  if (is_native_float(to)) return builder_.CreateFPCast(value, type);
  return emit_truncation(value, to, type);
}

/// A float to an integer. What is out of range becomes the nearest integer, and NaN zero.
llvm::Value* Emitter::emit_truncation(llvm::Value* value, DType to, llvm::Type* type) {
  const bool is_signed = runtime::is_signed_integer(to);
  if (target_.gpu || !type->isVectorTy())
    return builder_.CreateIntrinsic(is_signed ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                                    {type, value->getType()}, {value});
  // On x86, LLVM would take that intrinsic a lane at a time.
  const unsigned bits = type->getScalarSizeInBits();
  const double end = std::ldexp(1.0, static_cast<int>(bits) - (is_signed ? 1 : 0));
  const auto number = [&](double each) { return llvm::ConstantFP::get(value->getType(), each); };
  const auto integer = [&](const llvm::APInt& each) { return llvm::ConstantInt::get(type, each); };
  llvm::Value* result = is_signed ? builder_.CreateFPToSI(value, type) : builder_.CreateFPToUI(value, type);
  result = builder_.CreateSelect(
      builder_.CreateFCmpOGE(value, number(end)),
      integer(is_signed ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits)), result);
  result = builder_.CreateSelect(
      builder_.CreateFCmpOLE(value, number(is_signed ? -end : 0)),
      integer(is_signed ? llvm::APInt::getSignedMinValue(bits) : llvm::APInt::getZero(bits)), result);
  return builder_.CreateSelect(builder_.CreateFCmpUNO(value, value), llvm::Constant::getNullValue(type),
                               result);
}

llvm::Value* Emitter::emit_if_else(const Expr& expr) {
  const Expr& condition = expr.operand(0);
  const Expr& then = expr.operand(1);
  if (condition.lanes() != 1)
    throw Error("if_else cannot be compiled with a vector as its condition: use select and masked_load");
  // A GPU needs no such trick: its short branches become predicates.
  const bool is_padded_load = !target_.gpu && then.is(Op::Load) && !then.operand(0)->touches_data &&
                              is_contiguous(then.operand(0)) && scalar_part(expr.operand(2)).is(Op::Float);
  if (is_padded_load) return emit_load(then, condition, llvm::cast<llvm::Constant>(emit(expr.operand(2))));

  llvm::Value* taken = emit(condition);
  llvm::BasicBlock* sides[] = {new_block("then"), new_block("otherwise")};
  llvm::BasicBlock* after = new_block("after");
  builder_.CreateCondBr(taken, sides[0], sides[1]);
  llvm::PHINode* result = llvm::IRBuilder<>(after).CreatePHI(type_of(expr.type()), 2);
  const auto before = emitted_;
  for (const size_t side : {0, 1}) {
    builder_.SetInsertPoint(sides[side]);
    llvm::Value* value = emit(expr.operand(side + 1));
    result->addIncoming(value, builder_.GetInsertBlock());
    builder_.CreateBr(after);
    emitted_ = before;
  }
  builder_.SetInsertPoint(after);
  return result;
}

/// The guard of a tail, `ramp(base, 1) < limit`, compared in 32 bits: that takes one vector, and not two.
llvm::Value* Emitter::emit_lane_mask(const Expr& comparison) {
  if (!comparison.is(Op::Less) || comparison->touches_data) return nullptr;
  const Expr& lanes = comparison.operand(0);
  const Expr& limit = comparison.operand(1);
  if (lanes.dtype() != DType::I64 || !lanes.is(Op::Ramp) || !is_contiguous(lanes) || !limit.is(Op::Broadcast))
    return nullptr;
  const Expr count = tir::minimum(tir::maximum(limit.operand(0) - lanes.operand(0), 0), lanes.lanes());
  return emit(tir::ramp(tir::constant(DType::I32, 0), tir::constant(DType::I32, 1), lanes.lanes()) <
              tir::cast(DType::I32, count));
}

llvm::Value* Emitter::emit_float(const Expr& expr, const Values& operands) {
  llvm::Value* a = operands.front();
  llvm::Value* b = operands.back();
  const auto any_order = [](llvm::CallInst* reduction) {
    reduction->setHasAllowReassoc(true);
    return reduction;
  };
  switch (expr.op()) {
    case Op::Add: return builder_.CreateFAdd(a, b);
    case Op::Sub: return builder_.CreateFSub(a, b);
    case Op::Mul: return builder_.CreateFMul(a, b);
    case Op::Div: return builder_.CreateFDiv(a, b);
    case Op::Rem: return builder_.CreateFRem(a, b);
    case Op::Neg: return builder_.CreateFNeg(a);
    case Op::Min:
    case Op::Max: {
      // The first choice is one instruction, and keeps a NaN in `a`. A constant `b` needs no second look.
      const bool is_constant = is_number(expr.operand(0)) || is_number(expr.operand(1));
      if (is_number(expr.operand(0))) std::swap(a, b);
      llvm::Value* takes_b = expr.is(Op::Min) ? builder_.CreateFCmpOLT(b, a) : builder_.CreateFCmpOGT(b, a);
      llvm::Value* result = builder_.CreateSelect(takes_b, b, a);
      if (is_constant) return result;
      // All ones is a NaN. LLVM would merge a second choice with the first, and lose that instruction.
      llvm::Type* bits =
          a->getType()->getWithNewType(builder_.getIntNTy(a->getType()->getScalarSizeInBits()));
      llvm::Value* ones_if_nan = builder_.CreateSExt(builder_.CreateFCmpUNO(b, b), bits);
      return builder_.CreateBitCast(builder_.CreateOr(builder_.CreateBitCast(result, bits), ones_if_nan),
                                    a->getType());
    }
    case Op::Equal: return builder_.CreateFCmpOEQ(a, b);
    case Op::NotEqual: return builder_.CreateFCmpUNE(a, b);
    case Op::Less: return builder_.CreateFCmpOLT(a, b);
    case Op::LessEqual: return builder_.CreateFCmpOLE(a, b);
    case Op::Abs: return builder_.CreateUnaryIntrinsic(Intrinsic::fabs, a);
    case Op::Sqrt: return builder_.CreateUnaryIntrinsic(Intrinsic::sqrt, a);
    case Op::Floor: return builder_.CreateUnaryIntrinsic(Intrinsic::floor, a);
    case Op::Ceil: return builder_.CreateUnaryIntrinsic(Intrinsic::ceil, a);
    case Op::Round: return builder_.CreateUnaryIntrinsic(Intrinsic::nearbyint, a);
    case Op::ReduceAdd: return any_order(builder_.CreateFAddReduce(emit(tir::like(expr, -0.0)), a));
    case Op::ReduceMul: return any_order(builder_.CreateFMulReduce(emit(tir::like(expr, 1)), a));
    case Op::ReduceMin:
    case Op::ReduceMax: {
      // Looking for a NaN once is cheaper than carrying it through every step.
      llvm::CallInst* extreme =
          expr.is(Op::ReduceMin) ? builder_.CreateFPMinReduce(a) : builder_.CreateFPMaxReduce(a);
      extreme->setHasNoNaNs(true);
      return builder_.CreateSelect(builder_.CreateOrReduce(builder_.CreateFCmpUNO(a, a)),
                                   llvm::ConstantFP::getNaN(extreme->getType()), extreme);
    }
    default: return call_math_library(expr, operands);
  }
}

llvm::Value* Emitter::emit_math_in_line(const Expr& expr, const Values& operands) {
  const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(builder_);
  builder_.clearFastMathFlags();
  std::vector<Real> reals;
  for (llvm::Value* operand : operands) {
    reals.emplace_back(
        builder_, builder_.CreateFPCast(operand, operand->getType()->getWithNewType(builder_.getDoubleTy())));
  }
  return builder_.CreateFPCast(emit_math_function(expr.op(), reals).value(), operands[0]->getType());
}

llvm::Value* Emitter::call_math_library(const Expr& expr, const Values& operands) {
  if (target_.has_fma && suits_vectors(expr)) return emit_math_in_line(expr, operands);
  if (expr.lanes() == 1) return call_math_function(expr, operands);
  llvm::Value* result = operands[0];
  for (int lane = 0; lane < expr.lanes(); ++lane) {
    Values arguments;
    for (llvm::Value* operand : operands) arguments.push_back(builder_.CreateExtractElement(operand, lane));
    result = builder_.CreateInsertElement(result, call_math_function(expr, arguments), lane);
  }
  return result;
}

llvm::Value* Emitter::emit_integer(const Expr& expr, const Values& operands) {
  llvm::Value* a = operands.front();
  llvm::Value* b = operands.back();
  const bool is_signed = runtime::is_signed_integer(expr.operand(0).dtype());
  switch (expr.op()) {
    case Op::Add: return builder_.CreateAdd(a, b);
    case Op::Sub: return builder_.CreateSub(a, b);
    case Op::Mul: return builder_.CreateMul(a, b);
    case Op::Neg: return builder_.CreateNeg(a);
    case Op::Abs:
      return is_signed ? builder_.CreateBinaryIntrinsic(Intrinsic::abs, a, builder_.getFalse()) : a;
    case Op::Min: return builder_.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, a, b);
    case Op::Max: return builder_.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, a, b);
    case Op::Equal: return builder_.CreateICmpEQ(a, b);
    case Op::NotEqual: return builder_.CreateICmpNE(a, b);
    case Op::Less: return is_signed ? builder_.CreateICmpSLT(a, b) : builder_.CreateICmpULT(a, b);
    case Op::LessEqual: return is_signed ? builder_.CreateICmpSLE(a, b) : builder_.CreateICmpULE(a, b);
    case Op::And: return builder_.CreateAnd(a, b);
    case Op::Or: return builder_.CreateOr(a, b);
    case Op::Xor: return builder_.CreateXor(a, b);
    case Op::Not: return builder_.CreateNot(a);
    case Op::ShiftLeft:
    case Op::ShiftRight: {
      llvm::Value* last = llvm::ConstantInt::get(a->getType(), a->getType()->getScalarSizeInBits() - 1);
      llvm::Value* fits = builder_.CreateICmpULE(b, last);
      if (is_signed && expr.is(Op::ShiftRight))
        return builder_.CreateAShr(a, builder_.CreateSelect(fits, b, last));
      return builder_.CreateSelect(
          fits, expr.is(Op::ShiftLeft) ? builder_.CreateShl(a, b) : builder_.CreateLShr(a, b),
          llvm::Constant::getNullValue(a->getType()));
    }
    case Op::ReduceAdd: return builder_.CreateAddReduce(a);
    case Op::ReduceMul: return builder_.CreateMulReduce(a);
    case Op::ReduceMin: return builder_.CreateIntMinReduce(a, is_signed);
    case Op::ReduceMax: return builder_.CreateIntMaxReduce(a, is_signed);
    default: return emit_division(expr, a, b);
  }
}

bool Emitter::is_non_negative(const Expr& index) const {
  if (index.dtype() != DType::I64 || index->touches_data) return false;
  if (index.lanes() == 1) return analyzer_.bounds(index).min >= 0;
  const bool keeps_sign = index.is(Op::Ramp) || index.is(Op::Broadcast) || index.is(Op::Add) ||
                          index.is(Op::Mul) || index.is(Op::FloorDiv) || index.is(Op::FloorMod);
  return keeps_sign && is_non_negative(index.operands().front()) && is_non_negative(index.operands().back());
}

/// (2^64 - 1) / size, worked out once as the phase starts, for a loop that would otherwise wait for its
/// divisions. Null for any other divisor than a formula of the kernel's sizes.
llvm::Value* Emitter::reciprocal_of(const Expr& size) {
  if (target_.gpu || bound_.empty() || size.type() != DType::I64 || size.is_integer() || size->touches_data)
    return nullptr;
  if (reciprocals_.contains(size)) return reciprocals_.at(size);
  bool is_formula = true;
  tir::visit(size, [&](const Expr& part) {
    const bool is_size = part.is(Op::Variable) && std::ranges::count(phase_->scalars, part) > 0;
    is_formula = is_formula &&
                 (is_size || part.is_integer() || part.is(Op::Add) || part.is(Op::Sub) || part.is(Op::Mul));
  });
  if (!is_formula) return nullptr;
  const llvm::IRBuilderBase::InsertPointGuard come_back(builder_);
  builder_.SetInsertPoint(builder_.GetInsertBlock()->getParent()->getEntryBlock().getTerminator());
  const auto emitted_here = std::exchange(emitted_, {});
  llvm::Value* divisor = builder_.CreateBinaryIntrinsic(Intrinsic::umax, emit(size), builder_.getInt64(1));
  emitted_ = emitted_here;
  return reciprocals_[size] = builder_.CreateUDiv(builder_.getInt64(-1), divisor);
}

llvm::Value* Emitter::emit_division(const Expr& expr, llvm::Value* dividend, llvm::Value* divisor) {
  // Most divisions are of indices, which need no correction for rounding and sign.
  const bool is_signed = runtime::is_signed_integer(expr.dtype()) &&
                         !(is_non_negative(expr.operand(0)) && is_non_negative(expr.operand(1)));
  const bool wants_quotient = expr.is(Op::Div) || expr.is(Op::FloorDiv);
  const auto constant = [&](int64_t value) {
    return llvm::ConstantInt::get(divisor->getType(), value, true);
  };
  // Dividing by zero traps, and so does dividing the smallest integer by -1. Both multiply instead.
  llvm::Value* traps = builder_.CreateIsNull(divisor);
  if (is_signed) traps = builder_.CreateOr(traps, builder_.CreateICmpEQ(divisor, constant(-1)));
  llvm::Value* safe = builder_.CreateSelect(traps, constant(1), divisor);
  llvm::Value* quotient = nullptr;
  if (llvm::Value* reciprocal = is_signed ? nullptr : reciprocal_of(expr.operand(1))) {
    // The high half of the product is the quotient, or one short of it.
    llvm::Type* wide = builder_.getInt128Ty();
    llvm::Value* product =
        builder_.CreateMul(builder_.CreateZExt(dividend, wide), builder_.CreateZExt(reciprocal, wide));
    llvm::Value* estimate = builder_.CreateTrunc(builder_.CreateLShr(product, 64), safe->getType());
    llvm::Value* is_short =
        builder_.CreateICmpUGE(builder_.CreateSub(dividend, builder_.CreateMul(estimate, safe)), safe);
    quotient = builder_.CreateAdd(estimate, builder_.CreateZExt(is_short, safe->getType()));
  } else {
    quotient = is_signed ? builder_.CreateSDiv(dividend, safe) : builder_.CreateUDiv(dividend, safe);
  }
  llvm::Value* remainder = builder_.CreateSub(dividend, builder_.CreateMul(quotient, safe));
  if (is_signed && (expr.is(Op::FloorDiv) || expr.is(Op::FloorMod))) {
    llvm::Value* rounded_up = builder_.CreateAnd(builder_.CreateIsNotNull(remainder),
                                                 builder_.CreateIsNeg(builder_.CreateXor(remainder, safe)));
    quotient = builder_.CreateSub(quotient, builder_.CreateZExt(rounded_up, quotient->getType()));
    remainder = builder_.CreateAdd(remainder, builder_.CreateSelect(rounded_up, safe, constant(0)));
  }
  return wants_quotient ? builder_.CreateSelect(traps, builder_.CreateMul(dividend, divisor), quotient)
                        : remainder;
}

llvm::Value* Emitter::emit_check(const Expr& expr, llvm::Value* index, llvm::Value* extent) {
  llvm::Value* is_outside = builder_.CreateICmpUGE(index, extent);
  llvm::Value* fails = expr.lanes() == 1 ? is_outside : builder_.CreateOrReduce(is_outside);
  llvm::Value* status = builder_.CreateLoad(builder_.getInt32Ty(), status_);
  builder_.CreateStore(builder_.CreateSelect(fails, builder_.getInt32(expr->integer), status), status_);
  return builder_.CreateSelect(is_outside, llvm::Constant::getNullValue(index->getType()), index);
}

}  // namespace ingot::codegen
