#include <array>
#include <numbers>

#include "codegen/llvm/math_functions.h"

namespace ingot::codegen {
namespace {

/// pi/2 as a sum.
constexpr double kQuarterTurn[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
/// Those three parts are enough below this.
constexpr double kLargeAngle = 0x1p30;
/// 1 / (2 pi) in base 2^64, from its whole part on, and far enough for the largest f64.
constexpr uint64_t kTurnsPerRadian[] = {
    0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0x7f9458eaf7aef158,
    0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf, 0xba208d7d4baed121, 0x3a671c09ad17df90,
    0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e, 0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d,
    0xd3d18fd9a797fa8b, 0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea};

ReducedAngle reduce_moderate(const Real& x) {
  const Real quarters = (x * (2 / std::numbers::pi)).round();
  Real angle = x;
  for (const double part : kQuarterTurn) angle = quarters.fma(-part, angle);
  // Adding 1.5 * 2^52 leaves an integer in the low bits.
  return {angle.unless(x.equals(0), x), (quarters + 0x1.8p52).bits()};
}

/// The 192 bits of `kTurnsPerRadian` that start at a position, counted from the left. The first word is the
/// most significant.
std::array<llvm::Value*, 3> bits_from(llvm::IRBuilder<>& builder, llvm::Value* position) {
  std::array<llvm::Value*, 4> words{};
  words.fill(builder.getInt64(0));
  llvm::Value* first = builder.CreateLShr(position, 6);
  for (size_t start = 0; start + words.size() <= std::size(kTurnsPerRadian); ++start) {
    llvm::Value* is_start = builder.CreateICmpEQ(first, builder.getInt64(start));
    for (size_t i = 0; i < words.size(); ++i)
      words[i] = builder.CreateSelect(is_start, builder.getInt64(kTurnsPerRadian[start + i]), words[i]);
  }
  std::array<llvm::Value*, 3> result{};
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = builder.CreateIntrinsic(llvm::Intrinsic::fshl, {builder.getInt64Ty()},
                                        {words[i], words[i + 1], position});
  }
  return result;
}

llvm::Value* high_product(llvm::IRBuilder<>& builder, llvm::Value* left, llvm::Value* right) {
  llvm::Value* wide = builder.CreateZExt(left, builder.getInt128Ty());
  wide = builder.CreateMul(wide, builder.CreateZExt(right, builder.getInt128Ty()));
  return builder.CreateTrunc(builder.CreateLShr(wide, 64), builder.getInt64Ty());
}

/// Payne and Hanek's method. |x| is an integer m times 2^e, so the first e bits of 1 / (2 pi) give only whole
/// turns, and the fraction of a turn is m times the bits after them.
ReducedAngle reduce_large(const Real& x) {
  llvm::IRBuilder<>& builder = x.builder();
  constexpr uint64_t kLeadingOne = uint64_t{1} << 52;
  constexpr int kExponentBias = 1023 + 52;
  llvm::Value* bits = x.abs().bits();
  llvm::Value* m = builder.CreateOr(builder.CreateAnd(bits, kLeadingOne - 1), kLeadingOne);
  const std::array<llvm::Value*, 3> window = bits_from(
      builder, builder.CreateSub(builder.CreateLShr(bits, 52), builder.getInt64(kExponentBias - 64)));

  llvm::Value* middle = builder.CreateMul(m, window[1]);
  llvm::Value* low = builder.CreateAdd(middle, high_product(builder, m, window[2]));
  llvm::Value* high = builder.CreateMul(m, window[0]);
  high = builder.CreateAdd(high, high_product(builder, m, window[1]));
  high =
      builder.CreateAdd(high, builder.CreateZExt(builder.CreateICmpULT(low, middle), builder.getInt64Ty()));

  llvm::Value* quarters =
      builder.CreateLShr(builder.CreateAdd(high, builder.getInt64(uint64_t{1} << 61)), 62);
  high = builder.CreateSub(high, builder.CreateShl(quarters, 62));
  // What is left may be tiny and negative, so its parts must cancel exactly: `low` comes in halves.
  Real turns = x.with(builder.CreateSIToFP(high, builder.getDoubleTy()));
  for (llvm::Value* half : {builder.CreateLShr(low, 32), builder.CreateAnd(low, 0xffffffff)})
    turns = turns.fma(0x1p32, x.with(builder.CreateUIToFP(half, builder.getDoubleTy())));
  const Real angle = turns * (0x1p-126 * kQuarterTurn[0]);
  llvm::Value* is_negative = x < 0;
  return {angle.unless(is_negative, -angle),
          builder.CreateSelect(is_negative, builder.CreateNeg(quarters), quarters)};
}

}  // namespace

ReducedAngle reduce_angle(const Real& x) {
  llvm::IRBuilder<>& builder = x.builder();
  const ReducedAngle moderate = reduce_moderate(x);
  llvm::Value* is_large = x.abs() > kLargeAngle;
  is_large = builder.CreateAnd(is_large, x.abs() < std::numeric_limits<double>::infinity());

  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* slow = llvm::BasicBlock::Create(builder.getContext(), "large_angle", before->getParent());
  llvm::BasicBlock* after = llvm::BasicBlock::Create(builder.getContext(), "reduced", before->getParent());
  builder.CreateCondBr(is_large, slow, after);
  builder.SetInsertPoint(slow);
  const ReducedAngle large = reduce_large(x);
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
  const auto join = [&](llvm::Value* if_moderate, llvm::Value* if_large) {
    llvm::PHINode* joined = builder.CreatePHI(if_moderate->getType(), 2);
    joined->addIncoming(if_moderate, before);
    joined->addIncoming(if_large, slow);
    return joined;
  };
  return {x.with(join(moderate.angle.value(), large.angle.value())), join(moderate.quarters, large.quarters)};
}

}  // namespace ingot::codegen
