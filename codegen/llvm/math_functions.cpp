// Each function is brought to a short range, and there summed from its Taylor series. That takes a few more
// terms than a fitted polynomial would, but needs no tables, and these functions are rare in models.

#include "codegen/llvm/math_functions.h"

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

namespace ingot::codegen {
namespace {

using std::numbers::pi;
using tir::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// ln 2 in two parts, the first short enough that an exponent times it is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
/// From here on, adding one to the square of a number does not change it.
constexpr double kHuge = 0x1p28;

/// The sum of `coefficient(n) * x^n` for the first `terms` values of n.
Real series(const Real& x, int terms, const std::function<double(int)>& coefficient) {
  Real sum = x.with(coefficient(terms - 1));
  for (int n = terms - 2; n >= 0; --n) sum = sum.fma(x, coefficient(n));
  return sum;
}

/// 1 / (n (n - step) (n - 2 step) ...)
double inverse_factorial(int n, int step = 1) { return n <= 1 ? 1 : inverse_factorial(n - step, step) / n; }

/// A number to about twice the precision of f64.
struct Extended {
  Real high;
  Real low;
};

/// The sum and its rounding error. `larger` must be at least as large in magnitude, or zero.
Extended add_exactly(const Real& larger, const Real& smaller) {
  const Real sum = larger + smaller;
  return {sum, larger - sum + smaller};
}

/// For |x| up to 1/2.
Real small_exp_minus_one(const Real& x) {
  return x * series(x, 15, [](int n) { return inverse_factorial(n + 1); });
}

/// exp(x + low) = 2^n exp(r), with n the nearest integer to x / ln 2.
Real exp(const Real& input, Real::Operand low = 0.0) {
  llvm::IRBuilder<>& builder = input.builder();
  const Real x = input.at_least(-750).at_most(750);
  const Real n = (x * std::numbers::log2e).round();
  const Real r = n.fma(-kLn2Low, n.fma(-kLn2High, x)) + low;
  // Adding 1.5 * 2^52 leaves an integer in the low bits. 2^n itself may be out of range, so it comes in
  // halves.
  const auto power_of_two = [&](const Real& exponent) {
    return x.with_bits(builder.CreateShl((exponent + (0x1.8p52 + 1023)).bits(), 52));
  };
  const Real half = (n * 0.5).round();
  const Real first = (small_exp_minus_one(r) + 1) * power_of_two(half);
  return first * power_of_two(n - half);
}

Real exp_minus_one(const Real& x) {
  const Real small = small_exp_minus_one(x);
  const Real large = exp(x) - 1;
  return large.unless(x.abs() < 0.5, small);
}

/// With x = 2^e m and s = (m - 1) / (m + 1), log x = e ln 2 + 2 (s + s^3/3 + s^5/5 + ...).
/// The low part means nothing unless the high one is finite.
Extended extended_log(const Real& x) {
  llvm::IRBuilder<>& builder = x.builder();
  llvm::Value* is_subnormal = x < std::numeric_limits<double>::min();
  llvm::Value* bits = x.unless(is_subnormal, x * 0x1p54).bits();
  // This choice of e puts m between the square roots of 1/2 and 2.
  llvm::Value* exponent = builder.CreateAShr(builder.CreateSub(bits, x.with(std::sqrt(0.5)).bits()), 52);
  const Real m = x.with_bits(builder.CreateSub(bits, builder.CreateShl(exponent, 52)));
  const Real scaled_e = x.with(builder.CreateSIToFP(
      builder.CreateTrunc(exponent, exponent->getType()->getWithNewBitWidth(32)), x.value()->getType()));
  const Real e = scaled_e.unless(is_subnormal, scaled_e - 54);

  const Real f = m - 1;
  const Real denominator = m + 1;
  const Real s = f / denominator;
  const Real s_error = (-s).fma(f, s.fma(-2, f)) / denominator;
  const Real square = s * s;
  const Real higher_terms = series(square, 12, [](int n) { return 2.0 / (2 * n + 3); });
  const Real correction = (square + 1) * (s_error + s_error);
  const Real tail = (s * square).fma(higher_terms, correction);

  const Extended head = add_exactly(e * kLn2High, s + s);
  const Extended sum = add_exactly(head.high, e.fma(kLn2Low, tail) + head.low);
  Real high = x.unless(x < kInfinity, sum.high);
  high = high.unless(x.equals(0), -kInfinity);
  return {high.unless(x < 0, kNaN), sum.low};
}

Real log(const Real& x) { return extended_log(x).high; }

/// For x that is not negative. The second term makes up for the rounding of 1 + x.
Real log_one_plus(const Real& x) {
  const Real sum = x + 1;
  const Real correction = (x - (sum - 1)) / sum;
  return log(sum) + correction.unless(sum.equals(kInfinity), 0.0);
}

Real pow(const Real& x, const Real& y) {
  llvm::IRBuilder<>& builder = x.builder();
  const Real magnitude = x.abs();
  // The exponential magnifies an error in the product up to 700 times, so that needs the extra precision.
  const auto [high, low] = extended_log(magnitude);
  const Real product = y * high;
  const Real error = y.fma(low, y.fma(high, -product));
  Real result = exp(product, x.with(0.0).unless(product.abs() < 750, error));
  result = result.unless(builder.CreateAnd(magnitude.equals(1), y.equals(y)), 1.0);

  llvm::Value* is_whole = y.round().equals(y);
  const Real half = y * 0.5;
  llvm::Value* is_odd = builder.CreateAnd(is_whole, builder.CreateNot(half.round().equals(half)));
  result = result.unless(is_odd, result.with_sign_of(x));
  llvm::Value* is_negative = x < 0;
  is_negative = builder.CreateAnd(is_negative, magnitude < kInfinity);
  result = result.unless(builder.CreateAnd(is_negative, builder.CreateNot(is_whole)), kNaN);
  result = result.unless(y.equals(0), 1.0);
  return result.unless(x.equals(1), 1.0);
}

/// The sine of the angle that lies `more` quarter turns further on.
Real sine(const ReducedAngle& reduced, int more) {
  const auto& [angle, quarters] = reduced;
  llvm::IRBuilder<>& builder = angle.builder();
  const Real minus_square = -(angle * angle);
  const Real odd = angle * series(minus_square, 9, [](int n) { return inverse_factorial(2 * n + 1); });
  const Real even = series(minus_square, 10, [](int n) { return inverse_factorial(2 * n); });
  llvm::Value* count = builder.CreateAdd(quarters, builder.getInt64(more));
  const Real value = odd.unless(builder.CreateIsNotNull(builder.CreateAnd(count, 1)), even);
  const Real negated = -value;
  return value.unless(builder.CreateIsNotNull(builder.CreateAnd(count, 2)), negated);
}

Real tan(const Real& x) {
  const ReducedAngle reduced = reduce_angle(x);
  const Real cosine = sine(reduced, 1);
  return sine(reduced, 0) / cosine;
}

/// Uses atan x = pi/2 - atan(1/x), and then atan x = pi/4 + atan((x - 1) / (x + 1)).
Real atan(const Real& x) {
  const Real magnitude = x.abs();
  llvm::Value* is_steep = magnitude > 1;
  const Real slope = magnitude.unless(is_steep, x.with(1.0) / magnitude);
  llvm::Value* is_turned = slope > std::numbers::sqrt2 - 1;
  const Real below = slope - 1;
  const Real small = slope.unless(is_turned, below / (slope + 1));
  Real angle = small * series(-(small * small), 21, [](int n) { return 1.0 / (2 * n + 1); });
  angle = angle.unless(is_turned, angle + pi / 4);
  return angle.unless(is_steep, -angle + pi / 2).with_sign_of(x);
}

Real asin(const Real& x) { return atan(x / (-x).fma(x, 1.0).sqrt()); }

Real acos(const Real& x) {
  const Real below = -x + 1;
  return atan((below / (x + 1)).sqrt()) * 2;
}

/// exp(x) / 2, which is still finite where exp(x) has just overflowed.
Real half_exp(const Real& x) {
  const Real root = exp(x * 0.5);
  return root * 0.5 * root;
}

Real sinh(const Real& x) {
  const Real magnitude = x.abs();
  const Real less_one = exp_minus_one(magnitude);
  const Real moderate = (less_one / (less_one + 1) + less_one) * 0.5;
  const Real large = half_exp(magnitude);
  return moderate.unless(magnitude > 20, large).with_sign_of(x);
}

Real cosh(const Real& x) {
  const Real half = half_exp(x.abs());
  return x.with(0.25) / half + half;
}

Real tanh(const Real& x) {
  const Real less_one = exp_minus_one(x.abs().at_most(20) * 2);
  return (less_one / (less_one + 2)).with_sign_of(x);
}

/// log(1 + `excess`), which for a huge `x` is log(2 x), though the way to `excess` may have overflowed.
Real inverse_hyperbolic(const Real& x, const Real& excess) {
  llvm::Value* is_huge = x > kHuge;
  const Real result = log_one_plus(excess.unless(is_huge, x - 1));
  return result.unless(is_huge, result + std::numbers::ln2);
}

Real asinh(const Real& x) {
  const Real magnitude = x.abs();
  const Real square = x * x;
  return inverse_hyperbolic(magnitude, square / ((square + 1).sqrt() + 1) + magnitude).with_sign_of(x);
}

Real acosh(const Real& x) {
  const Real above = x - 1;
  const Real result = inverse_hyperbolic(x, (above * (above + 2)).sqrt() + above);
  return result.unless(x < 1, kNaN);
}

Real atanh(const Real& x) {
  const Real magnitude = x.abs();
  const Real result = log_one_plus(magnitude / (-magnitude + 1) * 2) * 0.5;
  return result.unless(magnitude > 1, kNaN).with_sign_of(x);
}

/// erf x = 2/sqrt(pi) x exp(-x^2) (1 + 2x^2/3 + (2x^2)^2/15 + ...), in which nothing cancels. From 6 on it
/// is 1.
Real erf(const Real& x) {
  const Real magnitude = x.abs().at_most(6);
  const Real square = magnitude * magnitude;
  const Real sum = series(square * 2, 104, [](int n) { return inverse_factorial(2 * n + 1, 2); });
  const Real decay = exp(-square);
  const Real result = (magnitude * (2 * std::numbers::inv_sqrtpi) * sum * decay).at_most(1);
  return result.unless(magnitude.equals(6), 1.0).with_sign_of(x);
}

using State = std::vector<Real>;

/// Replaces the state with `step` of it for as long as `continues` holds.
State repeat(const State& initial, const std::function<llvm::Value*(const State&)>& continues,
             const std::function<State(const State&)>& step) {
  llvm::IRBuilder<>& builder = initial[0].builder();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  const auto new_block = [&] {
    return llvm::BasicBlock::Create(builder.getContext(), "", before->getParent());
  };
  llvm::BasicBlock* test = new_block();
  llvm::BasicBlock* body = new_block();
  llvm::BasicBlock* after = new_block();
  const auto jump_to_test = [&](const State& state, const State& values, llvm::BasicBlock* from) {
    for (size_t i = 0; i < state.size(); ++i)
      llvm::cast<llvm::PHINode>(state[i].value())->addIncoming(values[i].value(), from);
    llvm::IRBuilder<>(from).CreateBr(test);
  };
  builder.SetInsertPoint(test);
  State state;
  for (const Real& value : initial) state.push_back(value.with(builder.CreatePHI(builder.getDoubleTy(), 2)));
  builder.CreateCondBr(continues(state), body, after);
  builder.SetInsertPoint(body);
  jump_to_test(state, initial, before);
  jump_to_test(state, step(state), body);
  builder.SetInsertPoint(after);
  return state;
}

/// Long division in binary, every step of which is exact.
Real remainder(const Real& x, const Real& y) {
  llvm::IRBuilder<>& builder = x.builder();
  llvm::Value* is_defined = y.abs() > 0;
  is_defined = builder.CreateAnd(is_defined, x.abs() < kInfinity);
  // With a NaN, neither loop runs.
  const Real dividend = x.with(kNaN).unless(is_defined, x.abs());
  const Real divisor = x.with(1.0).unless(is_defined, y.abs());
  const Real largest = repeat(
      {divisor}, [&](const State& state) { return dividend >= state[0] * 2; },
      [](const State& state) { return State{state[0] * 2}; })[0];
  const State end = repeat(
      {dividend, largest}, [&](const State& state) { return state[0] >= divisor; },
      [](const State& state) {
        const Real less = state[0] - state[1];
        return State{state[0].unless(less >= 0, less), state[1] * 0.5};
      });
  return end[0].with_sign_of(x);
}

}  // namespace

Real emit_math_function(Op op, std::span<const Real> operands) {
  const Real& x = operands[0];
  switch (op) {
    case Op::Rem: return remainder(x, operands[1]);
    case Op::Exp: return exp(x);
    case Op::Log: return log(x);
    case Op::Pow: return pow(x, operands[1]);
    case Op::Tanh: return tanh(x);
    case Op::Erf: return erf(x);
    case Op::Sin: return sine(reduce_angle(x), 0);
    case Op::Cos: return sine(reduce_angle(x), 1);
    case Op::Tan: return tan(x);
    case Op::Asin: return asin(x);
    case Op::Acos: return acos(x);
    case Op::Atan: return atan(x);
    case Op::Sinh: return sinh(x);
    case Op::Cosh: return cosh(x);
    case Op::Asinh: return asinh(x);
    case Op::Acosh: return acosh(x);
    case Op::Atanh: return atanh(x);
    default: INGOT_BUG("{} is not a function of the math library", tir::name_of(op));
  }
}

}  // namespace ingot::codegen
