#pragma once

#include <llvm/IR/IRBuilder.h>

namespace ingot::codegen {

/// An f64 or a vector of them in generated code, whose operators emit instructions. It lets a numerical
/// method read as a formula.
class Real {
 public:
  /// Another Real or a constant.
  class Operand {
   public:
    Operand(const Real& real) : value_(real.value_) {}
    Operand(double number) : number_(number) {}
    llvm::Value* beside(const Real& other) const {
      return value_ != nullptr ? value_ : llvm::ConstantFP::get(other.value_->getType(), number_);
    }

   private:
    llvm::Value* value_ = nullptr;
    double number_ = 0;
  };

  Real(llvm::IRBuilder<>& builder, llvm::Value* value) : builder_(&builder), value_(value) {}

  llvm::IRBuilder<>& builder() const { return *builder_; }
  llvm::Value* value() const { return value_; }
  /// Another value in the same function.
  Real with(llvm::Value* value) const { return {builder(), value}; }
  Real with(Operand operand) const { return with(operand.beside(*this)); }

  Real operator+(Operand other) const { return with(builder_->CreateFAdd(value_, other.beside(*this))); }
  Real operator-(Operand other) const { return with(builder_->CreateFSub(value_, other.beside(*this))); }
  Real operator*(Operand other) const { return with(builder_->CreateFMul(value_, other.beside(*this))); }
  Real operator/(Operand other) const { return with(builder_->CreateFDiv(value_, other.beside(*this))); }
  Real operator-() const { return with(builder_->CreateFNeg(value_)); }
  /// `*this * factor + addend`, rounded once.
  Real fma(Operand factor, Operand addend) const {
    return with(builder_->CreateIntrinsic(llvm::Intrinsic::fma, {value_->getType()},
                                          {value_, factor.beside(*this), addend.beside(*this)}));
  }
  Real abs() const { return unary(llvm::Intrinsic::fabs); }
  Real sqrt() const { return unary(llvm::Intrinsic::sqrt); }
  Real round() const { return unary(llvm::Intrinsic::nearbyint); }
  Real with_sign_of(const Real& other) const { return with(builder_->CreateCopySign(value_, other.value_)); }

  // Conditions, which are false for a NaN.
  llvm::Value* operator<(Operand other) const { return builder_->CreateFCmpOLT(value_, other.beside(*this)); }
  llvm::Value* operator>(Operand other) const { return builder_->CreateFCmpOGT(value_, other.beside(*this)); }
  llvm::Value* operator>=(Operand other) const {
    return builder_->CreateFCmpOGE(value_, other.beside(*this));
  }
  llvm::Value* equals(Operand other) const { return builder_->CreateFCmpOEQ(value_, other.beside(*this)); }

  /// `replacement` where the condition holds, and else this.
  Real unless(llvm::Value* condition, Operand replacement) const {
    return with(builder_->CreateSelect(condition, replacement.beside(*this), value_));
  }
  /// A NaN stays one.
  Real at_most(double limit) const { return unless(*this > limit, limit); }
  Real at_least(double limit) const { return unless(*this < limit, limit); }

  llvm::Value* bits() const {
    return builder_->CreateBitCast(value_, value_->getType()->getWithNewType(builder_->getInt64Ty()));
  }
  Real with_bits(llvm::Value* bits) const { return with(builder_->CreateBitCast(bits, value_->getType())); }

 private:
  Real unary(llvm::Intrinsic::ID id) const { return with(builder_->CreateUnaryIntrinsic(id, value_)); }

  llvm::IRBuilder<>* builder_;
  llvm::Value* value_;
};

}  // namespace ingot::codegen
